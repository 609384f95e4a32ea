#pragma once

#include <initializer_list>

#include "base/sys.h"

namespace truepeak {

// Blocks these signals permanently, in this thread and in the threads that it starts later, so that
// Wait can receive them. A signal that the process ignores stays ignored.
class Signals {
 public:
  Signals(std::initializer_list<int> signals);

  // Waits for a signal, for input on `input_fd` or for the timeout. Returns the signal, or 0.
  int Wait(int timeout_ms, int input_fd = -1);

  // Raises a signal that Wait returned, and lets its default action happen.
  static void Obey(int signal);

 private:
  sys::Descriptor queue_;
};

}  // namespace truepeak

#pragma once

#include <initializer_list>

#include "base/sys.h"

namespace truepeak {

// Holds signals back for good, in this thread and those that it starts later, so that they can be
// waited for. Those that the process was told to ignore stay ignored.
class Signals {
 public:
  Signals(std::initializer_list<int> signals);

  // Waits for a signal, for `input_fd` to be readable, or for the time. Returns the signal, or 0.
  int Wait(int timeout_ms, int input_fd = -1);

  // Lets a signal that was waited for have its usual effect after all.
  static void Obey(int signal);

 private:
  sys::Descriptor queue_;
};

}  // namespace truepeak

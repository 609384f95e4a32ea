#pragma once

#include <cstddef>

namespace truepeak {

// Keeps a child recorded when its parent gives it an environment without our variables.
// It allocates nothing, so that it works after vfork and in a signal handler.
class ChildEnvironment {
 public:
  explicit ChildEnvironment(char* const* given);

  // Whether the child will record into this run. An explicit TRUEPEAK_OUTPUT is respected.
  bool joins_this_run() const { return joins_this_run_; }

  // How much pointer-aligned memory Build needs.
  size_t StorageBytes() const;

  // The given environment itself, if it lacks nothing.
  char* const* Build(void* storage) const;

 private:
  char* const* given_;
  size_t given_count_ = 0;
  bool joins_this_run_ = false;
  bool lacks_settings_ = false;
  bool lacks_preload_ = false;
};

}  // namespace truepeak

#pragma once

#include <atomic>

#include "base/sys.h"
#include "interpose/recorder/event_writer.h"

namespace truepeak {

// Checks that a pointer read from a framework's private structure is readable. That is a system
// call, so only the first 100 are checked: a wrong layout shows at once. After a failure, all fail.
class PointerCheck {
 public:
  // The arguments of RecordUnknownLayout.
  constexpr PointerCheck(const char* structure, const char* consequence)
      : structure_(structure), consequence_(consequence) {}

  bool Passes(const void* pointer) {
    if (passed_count_ >= 100 || failed_) return !failed_;
    if (sys::IsReadable(pointer)) {
      ++passed_count_;
    } else if (!failed_.exchange(true)) {
      RecordUnknownLayout(structure_, consequence_);
    }
    return !failed_;
  }

 private:
  const char* structure_;
  const char* consequence_;
  std::atomic<int> passed_count_ = 0;
  std::atomic<bool> failed_ = false;
};

}  // namespace truepeak

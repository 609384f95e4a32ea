#pragma once

#include <cstdint>

#include "base/clock.h"

namespace truepeak {

// For a loop whose turns take less time than reading the clock does.
class Deadline {
 public:
  explicit Deadline(uint64_t time_ns) : time_ns_(time_ns) {}

  bool HasPassed() { return ++turns_ % 4096 == 0 && ClockNs() > time_ns_; }

 private:
  uint64_t time_ns_;
  uint32_t turns_ = 0;
};

}  // namespace truepeak

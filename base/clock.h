#pragma once

#include <cstdint>
#include <ctime>

namespace truepeak {

inline uint64_t ClockNs(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "analysis/model/report.h"

namespace truepeak {

// Puts a run on one axis of wall time. The wall clock is read once for each host, at its first
// process's start, so a clock that is set during the run does not reorder that host's events.
class RunClock {
 public:
  // The report must not have been narrowed yet.
  explicit RunClock(const Report& report);

  uint64_t UnixNs(const ProcessReport& process, uint64_t monotonic_ns) const {
    return monotonic_ns + processes_.at(process.id).to_unix_ns;
  }

  // The latest moment that is known of a process, on its monotonic clock.
  uint64_t EndNs(const ProcessReport& process) const { return processes_.at(process.id).end_ns; }

 private:
  struct Times {
    // Add this to a monotonic time, modulo 2^64, to get Unix time.
    uint64_t to_unix_ns;
    uint64_t end_ns;
  };

  std::map<std::string, Times> processes_;  // By the process's id.
};

}  // namespace truepeak

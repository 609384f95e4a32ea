#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/follow/recent_peaks.h"
#include "analysis/model/report.h"

namespace truepeak {

// What the follower knows of a process, beyond the process's report.
struct ProcessStatus {
  // In kCatchingUp and kOutOfReach, the process's report has no figures.
  enum State { kCatchingUp, kOutOfReach, kRunning, kEnded };

  State state = kCatchingUp;
  // The program's name. Processes that share a host, rank and program get "#2", "#3" and so on.
  std::string name;
  // False once the process has ended and its name has gone to a later process, or been retired.
  bool has_its_name = true;
  // For a running process, the time on this machine's clock up to which its figures go. Else 0.
  uint64_t as_of_ns = 0;
  // The peaks over the trailing window, including those of earlier processes with the same name.
  PeaksByScope recent_peaks;
  // The report's warnings that come from this process's own trace.
  std::vector<Warning> warnings;
};

// The figures of a series, or of one scope in it: a row of `watch`, or some samples of `serve`.
struct Reading {
  Series series = 0;
  std::string scope;  // Empty for the whole series.
  // Whether the scope is nested in another scope, whose figures include the same bytes.
  bool nested = false;
  Accuracy accuracy = Accuracy::kExact;
  // Nothing once the process has ended.
  std::optional<int64_t> current{};
  // Nothing if only an earlier process of the same name had the series or the scope.
  std::optional<int64_t> peak{};
  // Nothing once the process has been gone for the length of the window.
  std::optional<int64_t> recent_peak{};
};

// One process of a JobSnapshot, which must outlive it.
struct FollowedProcess {
  // In order of series. Each whole series is followed by its scopes, in the report's order.
  std::vector<Reading> Readings() const;

  // What a device's pools hold and have not handed out. Nothing if there is no pool.
  std::optional<SeriesPeak> PoolFree(uint32_t ordinal) const;

  // The step that a running process is in, or null.
  const Step* OpenStep() const;
  std::span<const Step> EndedSteps() const;

  const ProcessReport& report;
  const ProcessStatus& status;
};

struct JobSnapshot {
  // Sorted by host, rank and start time.
  std::vector<FollowedProcess> Processes() const;

  // As `truepeak report` would make it, but with only each process's latest steps, and no totals of
  // hosts. The processes' `file` pointers last only until the follower's next update.
  Report report;
  // In the order of the report's processes.
  std::vector<ProcessStatus> statuses;
  // How many processes the follower has found since it started.
  uint64_t process_count = 0;
  // How many of this run's processes have ended and been dropped from the report.
  uint64_t forgotten_count = 0;
  // How many traces in a shared folder belong to other hosts, and so are not followed.
  uint64_t foreign_count = 0;
  uint64_t window_ns = 0;
};

}  // namespace truepeak

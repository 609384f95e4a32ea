#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/growth/growth_tracker.h"
#include "analysis/model/report.h"

// A running job at one moment: all that `serve` and `watch` show.
namespace truepeak {

// The figures of a series, or of a scope's part of it.
struct Reading {
  Series series = 0;
  // Empty for the whole series.
  std::string scope;
  // Its bytes are in another scope's too.
  bool nested = false;
  Accuracy accuracy = Accuracy::kExact;
  // Nothing once the process has ended.
  std::optional<int64_t> current{};
  // Nothing if only an earlier process of the same name had the series or the scope.
  std::optional<int64_t> peak{};
  // Nothing once the process has been gone for the length of the window.
  std::optional<int64_t> recent_peak{};
};

struct FinishedStep : StepFacts {
  // By series.
  std::vector<int64_t> peaks;

  int64_t PeakOf(Series series) const { return series < peaks.size() ? peaks[series] : 0; }
};

struct ProcessView {
  // It has no figures of its own while it is in one of the first two.
  enum State { kCatchingUp, kOutOfReach, kRunning, kEnded };

  // Its program, with "#2" and so on while others of its host and rank have that name. A later
  // process takes over the name of one that has ended.
  std::string name;
  std::string host;
  uint32_t pid = 0;
  std::optional<uint32_t> rank;
  State state = kCatchingUp;
  ProcessEnd end;
  // The time, on this machine's clock, that a running process's figures are of.
  uint64_t as_of_ns = 0;

  // By series. The whole comes first, then its scopes by name, then what is in no scope.
  std::vector<Reading> readings;
  std::map<uint32_t, Device> devices;
  std::optional<StepFacts> open_step;
  // The latest ones, and how many there were in all.
  std::vector<FinishedStep> steps;
  uint64_t step_count = 0;
  // Every refusal for lack of memory, and those that left the program without it.
  uint64_t refusal_count = 0;
  GrowthTracker growth;
  uint64_t failure_count = 0;
  std::vector<Warning> warnings;

  bool complete() const { return std::ranges::none_of(warnings, &Warning::events_lost); }

  const Reading* Whole(Series series) const {
    const auto found = std::ranges::find_if(readings, [&](const Reading& reading) {
      return reading.series == series && reading.scope.empty() && reading.peak;
    });
    return found == readings.end() ? nullptr : &*found;
  }

  // What a device's pools hold and have not handed out. Nothing if there is no pool.
  std::optional<Reading> PoolFree(uint32_t ordinal) const {
    const Reading* reserved = Whole(DeviceSeries(ordinal, kReserved));
    const Reading* allocated = Whole(DeviceSeries(ordinal, kAllocated));
    if (reserved == nullptr || allocated == nullptr || !reserved->current || reserved->peak == 0) {
      return std::nullopt;
    }
    return Reading{.series = reserved->series,
                   .scope = "",
                   .accuracy = std::max(reserved->accuracy, allocated->accuracy),
                   .current = std::max<int64_t>(*reserved->current - *allocated->current, 0)};
  }

  // Whether it has steps, scopes or a device, is larger than a shell, or may be.
  bool Matters() const;
};

struct JobView {
  // By host, rank and start.
  std::vector<ProcessView> processes;
  // About the folder, and files that cannot be read.
  std::vector<Warning> warnings;
  // How many processes it has met in all.
  uint64_t process_count = 0;
  // Traces of a shared folder that are left to their own hosts.
  uint64_t foreign_count = 0;
  uint64_t window_ns = 0;
};

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "analysis/model/statistics.h"
#include "ledger/model/holdings.h"

namespace truepeak {

// A point in a trace, and the series that is of interest there. It must not be a sampled one.
struct Moment {
  Series series = 0;
  // How many events have been replayed.
  uint64_t event = 0;
  // One event, such as a graph launch, can pass through many levels. This picks one.
  std::optional<int64_t> level;

  static Moment PeakOf(const Interval& interval, Series series);
};

// What was live at a moment.
struct Snapshot {
  Series series = 0;
  uint64_t time_ns = 0;
  int64_t bytes = 0;
  // They add up to `bytes`, and are in order of stack.
  std::vector<Holding> holdings;
};

// One for each moment, in the same order. It replays the trace once, up to the last of them.
std::vector<Snapshot> TakeSnapshots(const TraceFile& file, std::span<const Moment> moments);

// A moment of a process that has no steps of its own, by another's clock.
struct TimedMoment {
  Series series = 0;
  uint64_t time_ns = 0;
};

// The same for such moments. One at which the process had ended has no holdings.
std::vector<Snapshot> TakeSnapshots(const ProcessReport& process,
                                    std::span<const TimedMoment> moments);

Snapshot TakeSnapshot(const PeakLocation& peak);

// A snapshot, with all else that tells why memory ran out.
struct FullSnapshot : Snapshot {
  // Of each series that the process has, and that had been heard of by then.
  std::map<Series, int64_t> levels;
  // See DeviceLedger::LargestGap.
  std::optional<int64_t> largest_gap_bytes;

  // The level of another series of the same device.
  std::optional<int64_t> OnDevice(DeviceKind which) const;
  // What that device's pools hold but have not handed out.
  std::optional<int64_t> CachedBytes() const;
};

FullSnapshot TakeFullSnapshot(const ProcessReport& process, Series series, uint64_t event);

}  // namespace truepeak

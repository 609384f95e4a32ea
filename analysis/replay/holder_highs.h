#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/model/report.h"
#include "ledger/model/holdings.h"

namespace truepeak {

// An interval of a process's time, and the series that is of interest there. Not a sampled series.
struct SeriesInterval {
  const Interval* interval = nullptr;
  Series series = 0;
};

// The part of ReplayDetails that finds the most that each group of stacks held at any moment of an
// interval. The groups may reach their highs at different moments, and none at the series' peak.
class HolderHighs {
 public:
  // Gives the number of a stack's group, counting densely from 0. It is called once for each stack.
  using GroupOf = std::function<size_t(StackId)>;
  // The highest bytes, by group. A group that is past the vector's end held nothing.
  using Highs = std::vector<int64_t>;

  HolderHighs(std::span<const SeriesInterval> intervals, GroupOf group_of,
              const Holdings& holdings);

  // Call it before each event is replayed. Events are numbered from 1.
  void Before(uint64_t number, uint64_t time_ns) {
    if (!open_.empty() || time_ns >= next_start_ns_) Update(number, time_ns);
  }

  void OnChange(Series series, const Holding& change) {
    for (Watch* watch : open_) {
      if (watch->series == series) Add(*watch, change);
    }
  }

  bool is_done() const { return open_.empty() && unopened_.empty(); }

  // In the order of the intervals.
  std::vector<Highs> Finish() &&;

 private:
  struct Watch : SeriesInterval {
    // Both are indexed by group.
    std::vector<int64_t> held{};
    Highs highs{};
    // The groups that have gained during the present event.
    std::vector<size_t> risen{};
  };

  void Update(uint64_t number, uint64_t time_ns);
  void Add(Watch& watch, const Holding& change);

  GroupOf group_of_;
  absl::flat_hash_map<StackId, size_t> groups_;
  const Holdings& holdings_;
  std::vector<Watch> watches_;
  // The intervals that have not begun yet, the latest first.
  std::vector<Watch*> unopened_;
  std::vector<Watch*> open_;
  uint64_t next_start_ns_ = 0;
};

}  // namespace truepeak

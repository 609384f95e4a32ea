#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/model/report.h"
#include "ledger/model/memory_listener.h"

namespace truepeak {

// Keyed by series and scope name. An empty name stands for the whole series.
using PeaksByScope = std::map<std::pair<Series, std::string>, SeriesPeak>;

// The highest level of each series and scope between one poll of a process and the next.
class PollPeaks : public MemoryListener {
 public:
  // Sets whether the levels that follow count as recent. Old or already counted levels should not.
  void SetCounting(bool is_counting) { is_counting_ = is_counting; }

  void OnLevel(Series series, int64_t bytes) override { Set(wholes_, series, bytes); }
  void OnScopeLevel(ScopeId scope, Series series, int64_t bytes) override;

  // The peaks since Restart(), for the series and scopes that `process` has.
  PeaksByScope Of(const ProcessReport& process) const;

  // Starts the next poll, at the present levels.
  void Restart();

 private:
  using Row = std::vector<ScopeReport::Share>;  // Indexed by series.

  void Set(Row& row, Series series, int64_t bytes) const {
    if (series >= row.size()) row.resize(series + 1);
    row[series] = {bytes, is_counting_ ? std::max(row[series].peak, bytes) : bytes};
  }

  bool is_counting_ = true;
  Row wholes_;
  std::vector<Row> parts_;  // Indexed by scope.
};

// The peak of each series and scope over a trailing window. A peak is timed from when it is added,
// not from when it was reached, so that it is shown for a whole window however late it arrives.
class RecentPeaks {
 public:
  // `time_ns` must not decrease from call to call.
  void Add(uint64_t time_ns, const PeaksByScope& peaks);
  // Merges in the peaks of `later`, all of which must be newer than this object's own.
  void Add(const RecentPeaks& later);
  void ForgetBefore(uint64_t time_ns);

  // Caps recent peaks at the process's overall peaks, which fall if a block proves to be a slab.
  void LimitTo(const ProcessReport& process);

  // Raises each entry of `peaks` to this object's recent peak, where that is higher.
  void RaiseOthers(PeaksByScope& peaks) const;

  bool empty() const { return trails_.empty(); }

 private:
  struct TimedPeak {
    uint64_t time_ns;
    SeriesPeak peak;
  };
  // Oldest first. Each peak is higher than all later ones, so the first is the window's highest.
  using Trail = std::deque<TimedPeak>;

  static void Extend(Trail& trail, const TimedPeak& latest);

  std::map<PeaksByScope::key_type, Trail> trails_;
};

}  // namespace truepeak

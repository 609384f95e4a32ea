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

// By series and the name of a scope. The empty name stands for the whole series.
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
  // By series.
  using Row = std::vector<ScopeReport::Share>;

  void Set(Row& row, Series series, int64_t bytes) const {
    if (series >= row.size()) row.resize(series + 1);
    row[series] = {bytes, is_counting_ ? std::max(row[series].peak, bytes) : bytes};
  }

  bool is_counting_ = true;
  Row wholes_;
  // By scope.
  std::vector<Row> parts_;
};

// The highest of each series and scope over a trailing window. A peak counts from when it is added,
// not from when it was reached, so it is on show for the whole window however late it came.
class RecentPeaks {
 public:
  // Times may not go back.
  void Add(uint64_t time_ns, const PeaksByScope& peaks);
  // Merges in the peaks of `later`, all of which must be newer than this object's own.
  void Add(const RecentPeaks& later);
  void ForgetBefore(uint64_t time_ns);

  // Lowers what exceeds the process's peaks, which fall when a block turns out to be a slab.
  void LimitTo(const ProcessReport& process);

  // Raises each entry of `peaks` to this object's recent peak, where that is higher.
  void RaiseOthers(PeaksByScope& peaks) const;

  bool empty() const { return trails_.empty(); }

 private:
  struct TimedPeak {
    uint64_t time_ns;
    SeriesPeak peak;
  };
  // Oldest first. Each peak is higher than all later ones, so the first is the window's.
  using Trail = std::deque<TimedPeak>;

  static void Extend(Trail& trail, const TimedPeak& latest);

  std::map<PeaksByScope::key_type, Trail> trails_;
};

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "analysis/aggregate/refusals.h"
#include "analysis/aggregate/scope_peaks.h"
#include "analysis/follow/job_view.h"
#include "analysis/growth/growth_tracker.h"
#include "ledger/accounting/step_markers.h"
#include "ledger/model/memory_listener.h"

namespace truepeak {

// The levels and peaks of a process's series and scopes, and its latest steps. Its size does not
// grow with time.
class Gauges : public MemoryListener {
 public:
  void OnLevel(Series series, int64_t bytes) override;
  void OnScopeLevel(ScopeId scope, Series series, int64_t bytes) override;
  void OnFailure(Series series, uint64_t size_bytes) override;

  // Whether the levels that follow count for the recent peaks.
  void SetRecent(bool is_recent) { is_recent_ = is_recent; }

  // Takes the steps and the names of scopes.
  void Apply(const trace::Event& event);

  // Fills in the readings and steps. A recent peak is the highest since ForgetRecentPeaks().
  void Show(ProcessView& view) const;
  void ForgetRecentPeaks();

 private:
  struct Gauge {
    void Set(int64_t bytes, bool is_recent);

    int64_t current = 0;
    int64_t peak = INT64_MIN;
    int64_t recent_peak = INT64_MIN;
    // Since the last marker that counted.
    int64_t stretch_peak = INT64_MIN;
  };
  // By series.
  using Row = std::vector<Gauge>;

  void EndInterval(StepMarkers::Cut cut);
  void TrackGrowth(const StepFacts& step);
  std::vector<std::pair<std::string, ScopeId>> ScopesInOrder() const;

  bool is_recent_ = true;
  Row wholes_;
  // By scope.
  std::vector<Row> parts_;
  ScopeNames names_;
  StepMarkers markers_;
  std::deque<FinishedStep> steps_;
  // Each series' level at the last step's end, in the order in which they were first heard of.
  Interval last_ends_;
  GrowthTracker growth_;
  uint64_t step_count_ = 0;
  RefusalLog refusals_{/*most_kept=*/0};
};

}  // namespace truepeak

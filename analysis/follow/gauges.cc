#include "analysis/follow/gauges.h"

#include <algorithm>
#include <utility>

namespace truepeak {

void Gauges::Gauge::Set(int64_t bytes, bool is_recent) {
  current = bytes;
  peak = std::max(peak, bytes);
  recent_peak = is_recent ? std::max(recent_peak, bytes) : bytes;
  stretch_peak = std::max(stretch_peak, bytes);
}

void Gauges::OnLevel(Series series, int64_t bytes) {
  if (series >= wholes_.size()) wholes_.resize(series + 1);
  refusals_.OnChange(series, bytes - wholes_[series].current);
  if (wholes_[series].peak == INT64_MIN) last_ends_.entries.push_back({series, {}, 0});
  wholes_[series].Set(bytes, is_recent_);
}

void Gauges::OnFailure(Series series, uint64_t size_bytes) {
  FailedAllocation refusal;
  refusal.series = series;
  refusal.size_bytes = size_bytes;
  refusals_.Add(std::move(refusal));
}

void Gauges::OnScopeLevel(ScopeId scope, Series series, int64_t bytes) {
  if (scope >= parts_.size()) parts_.resize(scope + 1);
  if (series >= parts_[scope].size()) parts_[scope].resize(series + 1);
  parts_[scope][series].Set(bytes, is_recent_);
}

void Gauges::Apply(const trace::Event& event) {
  if (event.has_scope()) names_.Define(event.scope());
  markers_.Apply(event, 0, [&](uint64_t, StepMarkers::Cut cut) { EndInterval(std::move(cut)); });
}

void Gauges::EndInterval(StepMarkers::Cut cut) {
  constexpr size_t kStepsKept = 60;
  if (cut.step) {
    ++step_count_;
    TrackGrowth(*cut.step);
    if (steps_.size() == kStepsKept) steps_.pop_front();
    FinishedStep& step = steps_.emplace_back(FinishedStep{std::move(*cut.step), {}});
    for (const Gauge& gauge : wholes_) {
      step.peaks.push_back(std::max<int64_t>(gauge.stretch_peak, 0));
    }
  }
  for (Gauge& gauge : wholes_) gauge.stretch_peak = gauge.current;
}

void Gauges::TrackGrowth(const StepFacts& step) {
  constexpr size_t kMostPhases = 8;
  if (growth_.phase_count() == kMostPhases && !growth_.Follows(step.phase)) return;
  for (Interval::Entry& entry : last_ends_.entries) {
    const Gauge& gauge = wholes_[entry.series];
    entry.figures = {entry.figures.end, gauge.stretch_peak, gauge.current};
  }
  growth_.Add(step, last_ends_);
}

void Gauges::ForgetRecentPeaks() {
  const auto forget = [](Row& row) {
    for (Gauge& gauge : row)
      gauge.recent_peak = gauge.peak == INT64_MIN ? INT64_MIN : gauge.current;
  };
  forget(wholes_);
  std::ranges::for_each(parts_, forget);
}

std::vector<std::pair<std::string, ScopeId>> Gauges::ScopesInOrder() const {
  std::vector<std::pair<std::string, ScopeId>> scopes;
  for (ScopeId scope = 0; scope < parts_.size(); ++scope) {
    if (!parts_[scope].empty()) scopes.emplace_back(names_.Of(scope), scope);
  }
  std::ranges::sort(scopes);
  std::ranges::stable_partition(scopes, [](auto& one) { return !IsReservedScopeName(one.first); });
  return scopes;
}

void Gauges::Show(ProcessView& view) const {
  const std::vector<std::pair<std::string, ScopeId>> scopes = ScopesInOrder();
  for (Series series = 0; series < wholes_.size(); ++series) {
    const Gauge& whole = wholes_[series];
    if (whole.peak == INT64_MIN) continue;
    const Accuracy accuracy = IsSampled(series) ? Accuracy::kSampled : Accuracy::kExact;
    view.readings.push_back(
        {series, "", false, accuracy, whole.current, whole.peak, whole.recent_peak});
    for (const auto& [name, scope] : scopes) {
      if (series >= parts_[scope].size() || parts_[scope][series].peak <= 0) continue;
      const Gauge& part = parts_[scope][series];
      // With the first scope comes the peak of what is in none, however long ago that was.
      view.readings.push_back({series, name, names_.IsNested(scope), accuracy, part.current,
                               part.peak, std::min(part.recent_peak, whole.recent_peak)});
    }
  }
  view.open_step = markers_.Open();
  view.steps.assign(steps_.begin(), steps_.end());
  view.step_count = step_count_;
  view.refusal_count = refusals_.count();
  view.failure_count = refusals_.failed_count();
  view.growth = growth_;
}

}  // namespace truepeak

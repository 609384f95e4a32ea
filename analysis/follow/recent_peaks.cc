#include "analysis/follow/recent_peaks.h"

#include <algorithm>

namespace truepeak {

void PollPeaks::OnScopeLevel(ScopeId scope, Series series, int64_t bytes) {
  if (scope >= parts_.size()) parts_.resize(scope + 1);
  Set(parts_[scope], series, bytes);
}

PeaksByScope PollPeaks::Of(const ProcessReport& process) const {
  PeaksByScope peaks;
  for (const auto& [series, overall] : process.peaks) {
    const int64_t whole_bytes = wholes_[series].peak;
    peaks[{series, ""}] = {whole_bytes, overall.accuracy};
    for (const ScopeReport& scope : process.scopes) {
      if (!scope.shares.contains(series)) continue;
      // Cap at the series' peak: when the first scope opens, "(none)" reports its all-time peak.
      peaks[{series, scope.name}] = {std::min(parts_[scope.id][series].peak, whole_bytes),
                                     overall.accuracy};
    }
  }
  return peaks;
}

void PollPeaks::Restart() {
  const auto restart = [](Row& row) {
    for (ScopeReport::Share& level : row) level.peak = level.current;
  };
  restart(wholes_);
  std::ranges::for_each(parts_, restart);
}

void RecentPeaks::Extend(Trail& trail, const TimedPeak& latest) {
  while (!trail.empty() && trail.back().peak.bytes <= latest.peak.bytes) trail.pop_back();
  trail.push_back(latest);
}

void RecentPeaks::Add(uint64_t time_ns, const PeaksByScope& peaks) {
  for (const auto& [key, peak] : peaks) Extend(trails_[key], {time_ns, peak});
}

void RecentPeaks::Add(const RecentPeaks& later) {
  for (const auto& [key, trail] : later.trails_) {
    for (const TimedPeak& peak : trail) Extend(trails_[key], peak);
  }
}

void RecentPeaks::ForgetBefore(uint64_t time_ns) {
  for (auto& [key, trail] : trails_) {
    while (!trail.empty() && trail.front().time_ns < time_ns) trail.pop_front();
  }
  std::erase_if(trails_, [](const auto& entry) { return entry.second.empty(); });
}

void RecentPeaks::LimitTo(const ProcessReport& process) {
  for (auto& [key, trail] : trails_) {
    const auto& [series, name] = key;
    int64_t most_bytes = process.PeakOf(series);
    if (!name.empty()) {
      const auto scope = std::ranges::find(process.scopes, name, &ScopeReport::name);
      const bool has_share = scope != process.scopes.end() && scope->shares.contains(series);
      most_bytes = has_share ? scope->shares.at(series).peak : 0;
    }
    if (trail.front().peak.bytes <= most_bytes) continue;
    trail = {{trail.back().time_ns, {most_bytes, trail.back().peak.accuracy}}};
  }
}

void RecentPeaks::RaiseOthers(PeaksByScope& peaks) const {
  for (const auto& [key, trail] : trails_) {
    const auto [entry, is_new] = peaks.try_emplace(key, trail.front().peak);
    if (entry->second.bytes < trail.front().peak.bytes) entry->second = trail.front().peak;
  }
}

}  // namespace truepeak

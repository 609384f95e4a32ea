#include "analysis/follow/recent_peaks.h"

#include <algorithm>

namespace truepeak {

void RecentPeaks::Trail::Add(const High& high) {
  while (!highs.empty() && highs.back().bytes <= high.bytes) highs.pop_back();
  highs.push_back(high);
}

void RecentPeaks::Add(uint64_t time_ns, const std::vector<Reading>& readings) {
  for (const Reading& reading : readings) {
    if (!reading.recent_peak) continue;
    Trail& trail = windows_[{reading.series, reading.scope}];
    trail.nested = reading.nested;
    // A peak falls only when a block has turned out to back a pool.
    const bool is_revised = !trail.highs.empty() && trail.highs.front().bytes > reading.peak;
    if (is_revised) trail.highs.clear();
    trail.Add({time_ns, is_revised ? *reading.peak : *reading.recent_peak, reading.accuracy});
  }
}

void RecentPeaks::Absorb(RecentPeaks later) {
  windows_.merge(later.windows_);
  for (const auto& [key, trail] : later.windows_) {
    for (const High& high : trail.highs) windows_[key].Add(high);
  }
}

void RecentPeaks::ForgetBefore(uint64_t time_ns) {
  for (auto it = windows_.begin(); it != windows_.end();) {
    std::deque<High>& highs = it->second.highs;
    while (!highs.empty() && highs.front().time_ns < time_ns) highs.pop_front();
    it = highs.empty() ? windows_.erase(it) : std::next(it);
  }
}

void RecentPeaks::Show(std::vector<Reading>& readings) const {
  if (windows_.empty()) return;
  std::map<Key, size_t> places;
  for (size_t i = 0; i < readings.size(); ++i) places[{readings[i].series, readings[i].scope}] = i;
  for (const auto& [key, trail] : windows_) {
    const auto [place, is_new] = places.try_emplace(key, readings.size());
    if (is_new) readings.push_back({key.first, key.second, trail.nested});
    Reading& reading = readings[place->second];
    const High& high = trail.highs.front();
    if (reading.recent_peak >= high.bytes) continue;
    reading.recent_peak = high.bytes;
    reading.accuracy = std::max(reading.accuracy, high.accuracy);
  }
  std::ranges::stable_sort(readings, {}, &Reading::series);
}

}  // namespace truepeak

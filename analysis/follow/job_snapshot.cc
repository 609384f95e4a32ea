#include "analysis/follow/job_snapshot.h"

#include <algorithm>
#include <numeric>

namespace truepeak {

std::vector<Reading> FollowedProcess::Readings() const {
  std::vector<Reading> readings;
  PeaksByScope recent = status.recent_peaks;
  const auto add = [&](Reading reading, ScopeReport::Share share) {
    if (status.state == ProcessStatus::kRunning) reading.current = share.current;
    reading.peak = share.peak;
    if (const auto found = recent.extract({reading.series, reading.scope})) {
      reading.recent_peak = found.mapped().bytes;
      reading.accuracy = std::max(reading.accuracy, found.mapped().accuracy);
    }
    readings.push_back(std::move(reading));
  };
  for (const auto& [series, peak] : report.peaks) {
    add({series, "", false, peak.accuracy}, {report.last_levels.at(series), peak.bytes});
    for (const ScopeReport& scope : report.scopes) {
      const auto share = scope.shares.find(series);
      if (share == scope.shares.end()) continue;
      add({series, scope.name, scope.nested, peak.accuracy}, share->second);
    }
  }
  for (const auto& [key, peak] : recent) {
    readings.push_back({key.first, key.second, false, peak.accuracy, {}, {}, peak.bytes});
  }
  std::ranges::stable_sort(readings, {}, &Reading::series);
  return readings;
}

std::optional<SeriesPeak> FollowedProcess::PoolFree(uint32_t ordinal) const {
  const Series reserved = DeviceSeries(ordinal, kReserved);
  const Series allocated = DeviceSeries(ordinal, kAllocated);
  if (status.state != ProcessStatus::kRunning || report.PeakOf(reserved) == 0 ||
      !report.peaks.contains(allocated)) {
    return std::nullopt;
  }
  const auto level = [&](DeviceKind kind) {
    const auto found = report.last_levels.find(DeviceSeries(ordinal, kind));
    return found != report.last_levels.end() ? found->second : 0;
  };
  const int64_t bytes =
      CachedBytesOf(level(kReserved), level(kAllocated), level(kDriver), level(kUsed));
  return SeriesPeak{std::max<int64_t>(bytes, 0), std::max(report.peaks.at(reserved).accuracy,
                                                          report.peaks.at(allocated).accuracy)};
}

const Step* FollowedProcess::OpenStep() const {
  const bool is_in_a_step = status.state == ProcessStatus::kRunning && report.ends_inside_a_step();
  return is_in_a_step ? &report.steps.back() : nullptr;
}

std::span<const Step> FollowedProcess::EndedSteps() const {
  return std::span(report.steps).first(report.steps.size() - (OpenStep() != nullptr ? 1 : 0));
}

std::vector<FollowedProcess> JobSnapshot::Processes() const {
  std::vector<size_t> order(statuses.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    return std::tie(report.processes[i].info.host(), report.processes[i].rank);
  });
  std::vector<FollowedProcess> processes;
  processes.reserve(order.size());
  for (const size_t i : order) processes.push_back({report.processes[i], statuses[i]});
  return processes;
}

}  // namespace truepeak

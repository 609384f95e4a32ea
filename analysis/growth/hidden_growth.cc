#include "analysis/growth/hidden_growth.h"

#include <algorithm>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "analysis/growth/holder_history.h"
#include "analysis/snapshots.h"

namespace truepeak {
namespace {

struct ScatteredSeries {
  Series series = 0;
  Growth* growth = nullptr;
  std::vector<StepEnd> ends;
};

std::vector<ScatteredSeries> FindScattered(ProcessReport& process) {
  constexpr int64_t kLeastScatterBytes = 256 << 10;
  constexpr size_t kMostSnapshots = 48, kLeastSnapshots = 8;
  std::vector<ScatteredSeries> scattered;
  for (auto& [name, phase] : process.growth) {
    for (auto& [series, growth] : phase.own) {
      if (IsSampled(series) || growth.sawtooth || growth.scatter_bytes < kLeastScatterBytes)
        continue;
      std::vector<StepEnd> ends = EndsToSnapshot(process, phase.ends, kMostSnapshots);
      if (ends.size() >= kLeastSnapshots) scattered.push_back({series, &growth, std::move(ends)});
    }
  }
  return scattered;
}

absl::flat_hash_map<StackId, HolderHistory> HistoriesOf(std::span<const Snapshot> snapshots) {
  absl::flat_hash_map<StackId, HolderHistory> histories;
  for (size_t i = 1; i < snapshots.size(); ++i) {
    absl::flat_hash_map<StackId, int64_t> changes;
    for (const Holding& holding : snapshots[i].holdings) changes[holding.stack] += holding.bytes;
    for (const Holding& holding : snapshots[i - 1].holdings)
      changes[holding.stack] -= holding.bytes;
    for (const auto& [stack, bytes] : changes) histories[stack].Add(bytes);
  }
  return histories;
}

void MeasureWithoutScatter(const ScatteredSeries& scattered, std::span<const Snapshot> snapshots) {
  absl::flat_hash_map<StackId, HolderHistory> histories = HistoriesOf(snapshots);
  std::vector<StepLevel> levels;
  for (size_t i = 0; i < snapshots.size(); ++i) {
    StepLevel& level = levels.emplace_back(StepLevel{scattered.ends[i].index, 0});
    for (const Holding& holding : snapshots[i].holdings) {
      if (!histories[holding.stack].OnlyVaries()) level.bytes += holding.bytes;
    }
  }
  Growth growth = MeasureGrowth(scattered.series, levels);
  // A holder may both vary and leak, and is then not in this figure.
  if (2 * growth.bytes_per_step <= scattered.growth->bytes_per_step || growth.sawtooth) return;
  const auto whole_level_at = [&](uint64_t step) {
    return snapshots[std::ranges::find(levels, step, &StepLevel::step) - levels.begin()].bytes;
  };
  growth.first_bytes = whole_level_at(growth.steps.first);
  growth.last_bytes = whole_level_at(growth.steps.last);
  growth.phase_first = scattered.growth->phase_first;
  growth.phase_last = scattered.growth->phase_last;
  growth.scatter_bytes = scattered.growth->scatter_bytes;
  *scattered.growth = std::move(growth);
}

}  // namespace

void AddHiddenGrowth(Report& report, const Crew& crew) {
  crew.ForEach("finding growth", report.processes.size(), [&](size_t i) {
    ProcessReport& process = report.processes[i];
    const std::vector<ScatteredSeries> all = FindScattered(process);
    if (all.empty()) return;
    std::vector<Moment> moments;
    for (const ScatteredSeries& one : all) {
      for (const StepEnd& end : one.ends) moments.push_back({one.series, end.event, {}});
    }
    const std::vector<Snapshot> snapshots = TakeSnapshots(*process.file, moments);
    std::span<const Snapshot> rest = snapshots;
    for (const ScatteredSeries& one : all) {
      MeasureWithoutScatter(one, rest.first(one.ends.size()));
      rest = rest.subspan(one.ends.size());
    }
  });
}

}  // namespace truepeak

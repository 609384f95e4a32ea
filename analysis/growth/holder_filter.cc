#include "analysis/growth/holder_filter.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "analysis/growth/holder_history.h"
#include "analysis/replay/details.h"

namespace truepeak {
namespace {

using Histories = absl::flat_hash_map<StackId, HolderHistory>;

struct SeriesToFilter {
  Series series = 0;
  Growth* growth = nullptr;
  std::vector<StepEnd> ends;
  // Whether `ends` has every step that `growth` was measured at.
  bool has_all_ends = false;
};

std::vector<SeriesToFilter> FindSeriesToFilter(ProcessReport& process) {
  // A summary trace has holders for only some steps, of which at most 32 are evenly spaced.
  const size_t most_snapshots = process.summary ? 32 : SIZE_MAX;
  std::vector<SeriesToFilter> all;
  for (auto& [name, phase] : process.growth) {
    for (auto& [series, growth] : phase.own) {
      if (IsSampled(series) || !(growth.matters() || growth.moves_irregularly)) continue;
      std::vector<StepEnd> ends = EndsToSnapshot(process, phase.ends, most_snapshots);
      if (ends.size() < kLeastGrowthSteps - 1) continue;
      const uint64_t stride = (ends.back().index - ends.front().index) / (ends.size() - 1);
      if (growth.sawtooth && stride > 1 && growth.sawtooth->steps_between_drops < 4 * stride)
        continue;
      const bool has_all_ends = ends.size() == phase.ends.size();
      all.push_back({series, &growth, std::move(ends), has_all_ends});
    }
  }
  return all;
}

Histories HistoriesOf(std::span<const Snapshot> snapshots) {
  Histories histories;
  for (size_t i = 1; i < snapshots.size(); ++i) {
    absl::flat_hash_map<StackId, int64_t> changes;
    for (const Holding& holding : snapshots[i].holdings) changes[holding.stack] += holding.bytes;
    for (const Holding& holding : snapshots[i - 1].holdings)
      changes[holding.stack] -= holding.bytes;
    for (const auto& [stack, bytes] : changes) {
      if (bytes != 0) histories[stack].Add(i, bytes);
    }
  }
  return histories;
}

// The holders that changed only once. Empty if more than three steps have large changes of this
// kind, since a leak may have a new stack each time.
std::set<StackId> OneOffHolders(const Histories& histories) {
  constexpr size_t kMostOccasions = 3;
  std::set<StackId> holders;
  std::map<size_t, int64_t> bytes_by_position;
  int64_t largest_bytes = 0;
  for (const auto& [stack, history] : histories) {
    if (history.change_count() != 1) continue;
    holders.insert(stack);
    int64_t& bytes = bytes_by_position[history.last_position()];
    largest_bytes = std::max(largest_bytes, bytes += std::abs(history.net_bytes()));
  }
  const size_t occasions = std::ranges::count_if(
      bytes_by_position, [&](const auto& one) { return one.second > largest_bytes / 8; });
  return occasions <= kMostOccasions ? holders : std::set<StackId>();
}

std::set<StackId> SettledHolders(const Histories& histories, const SeriesToFilter& one) {
  std::set<StackId> holders = OneOffHolders(histories);
  int64_t gained_bytes = 0;
  for (const auto& [stack, history] : histories) {
    if (history.HasStopped(one.ends.size() - 1)) holders.insert(stack);
    if (!holders.contains(stack) && !history.OnlyVaries()) gained_bytes += history.net_bytes();
  }
  // Blocks without a stack drift with the interpreter's bookkeeping, so ignore a change under 1%.
  const auto stackless = histories.find(kNoStack);
  if (stackless != histories.end() &&
      std::abs(stackless->second.net_bytes()) < gained_bytes / 100) {
    holders.insert(kNoStack);
  }
  return holders;
}

Growth GrowthWithout(const std::set<StackId>& holders, const SeriesToFilter& one,
                     std::span<const Snapshot> snapshots) {
  // Count the left-out holders at their first size: the threshold for a drop depends on the level.
  int64_t base_bytes = 0;
  for (const Holding& holding : snapshots.front().holdings) {
    if (holders.contains(holding.stack)) base_bytes += holding.bytes;
  }
  std::vector<StepLevel> levels;
  for (size_t i = 0; i < snapshots.size(); ++i) {
    StepLevel& level = levels.emplace_back(StepLevel{one.ends[i].index, base_bytes});
    for (const Holding& holding : snapshots[i].holdings) {
      if (!holders.contains(holding.stack)) level.bytes += holding.bytes;
    }
  }
  Growth growth = MeasureGrowth(one.series, levels, {}, {.swing_bytes = one.growth->swing_bytes});
  const auto whole_level_at = [&](uint64_t step) {
    return snapshots[std::ranges::find(levels, step, &StepLevel::step) - levels.begin()].bytes;
  };
  growth.first_bytes = whole_level_at(growth.steps.first);
  growth.last_bytes = whole_level_at(growth.steps.last);
  growth.phase_first = one.growth->phase_first;
  growth.phase_last = one.growth->phase_last;
  growth.holders_left_out.assign(holders.begin(), holders.end());
  return growth;
}

void FilterSeries(const SeriesToFilter& one, std::span<const Snapshot> snapshots) {
  const Histories histories = HistoriesOf(snapshots);
  Growth& growth = *one.growth;
  std::set<StackId> holders = SettledHolders(histories, one);
  if (!holders.empty()) {
    Growth settled = GrowthWithout(holders, one, snapshots);
    // With only some step ends, distrust "no growth" or a sawtooth: the gaps may hide the truth.
    if (one.has_all_ends || (settled.bytes_per_step > 0 && !settled.sawtooth))
      growth = std::move(settled);
  }
  const size_t settled_count = holders.size();
  for (const auto& [stack, history] : histories) {
    if (history.OnlyVaries()) holders.insert(stack);
  }
  if (holders.size() == settled_count) return;
  Growth steady = GrowthWithout(holders, one, snapshots);
  if (growth.sawtooth) {
    growth.lasting_bytes_per_step = steady.lasting_bytes_per_step;
  } else if (2 * steady.bytes_per_step > growth.bytes_per_step) {
    // Most of the rate remains without the varying holders, so none of them is the leak.
    growth = std::move(steady);
  }
}

}  // namespace

void FilterGrowthByHolders(Report& report, const ParallelRunner& runner) {
  runner.ForEach("finding growth", report.processes.size(), [&](size_t i) {
    ProcessReport& process = report.processes[i];
    const std::vector<SeriesToFilter> all = FindSeriesToFilter(process);
    if (all.empty()) return;
    std::vector<Moment> moments;
    for (const SeriesToFilter& one : all) {
      for (const StepEnd& end : one.ends) moments.push_back({one.series, end.event, {}});
    }
    const std::vector<Snapshot> snapshots = ReplayDetails(process, {moments}).snapshots;
    std::span<const Snapshot> rest = snapshots;
    for (const SeriesToFilter& one : all) {
      FilterSeries(one, rest.first(one.ends.size()));
      rest = rest.subspan(one.ends.size());
    }
  });
}

}  // namespace truepeak

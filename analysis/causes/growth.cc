#include "analysis/causes/growth.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "analysis/narrow.h"
#include "ledger/reducer.h"

namespace truepeak {
namespace {

constexpr size_t kMostSamples = 17;
// Blocks without a stack are everyone's, and drift with the interpreter's own churn.
constexpr int64_t kNoiseBytesPerStep = 16 << 10;

// Python's small objects are in host.mapped, and are the commonest leak of all.
std::vector<Series> SeriesToSearch(const ProcessReport& process, const std::string& pattern) {
  std::vector<Series> series = MatchingSeries(process, pattern);
  for (const Series also : {kHostMapped, kHostShared, kHostPinned}) {
    if (pattern.empty() && process.PeakOf(also) > 0 && std::ranges::count(series, also) == 0) {
      series.push_back(also);
    }
  }
  return series;
}

bool HasHoldersAtItsEnd(const ProcessReport& process, const Step& step) {
  return !process.summary || step.end_ns < process.summary->since_ns || KeepsEndOfStep(step.index);
}

int64_t GainOf(const GrowthWindow& window) {
  int64_t most = INT64_MIN;
  for (const Series series : window.series) {
    most =
        std::max(most, window.steps.back()->Of(series).end - window.steps.front()->Of(series).end);
  }
  return most;
}

}  // namespace

std::vector<const Step*> SpreadSteps(const ProcessReport& process,
                                     std::span<const Step* const> steps) {
  // Each whole step, after how many others. That follows from its index, even if some are left out.
  std::vector<std::pair<uint64_t, const Step*>> whole;
  whole.reserve(steps.size());
  uint64_t partial = 0;
  for (const Step* step : steps) {
    if (step->partial) {
      ++partial;
    } else {
      whole.emplace_back(step->index - steps.front()->index - partial, step);
    }
  }
  size_t size = whole.empty() ? 0 : whole.back().first + 1;
  if (size < kLeastGrowthSteps) return {};
  // The clock also ticks while a program shuts down and frees all that it had leaked.
  if (steps.front()->source == trace::CLOCK && process.end.kind != ProcessEnd::kRunning) {
    size = std::max(size - (size + 7) / 8, kLeastGrowthSteps);
    std::erase_if(whole, [&](auto& one) { return one.first >= size; });
  }
  // The first step makes the optimizer's state and the libraries' caches. With enough steps, only
  // the second half tells what still grows.
  const size_t warm_up = size < 4 * kLeastGrowthSteps ? 1 : size / 2;
  const size_t count = std::min(size - warm_up, kMostSamples);
  std::vector<const Step*> spread;
  spread.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    const uint64_t place = warm_up + i * (size - 1 - warm_up) / (count - 1);
    const auto step = std::find_if(
        std::ranges::lower_bound(whole, place, {}, [](auto& one) { return one.first; }),
        whole.end(), [&](auto& one) { return HasHoldersAtItsEnd(process, *one.second); });
    if (step != whole.end() && (spread.empty() || spread.back() != step->second)) {
      spread.push_back(step->second);
    }
  }
  if (spread.size() < kLeastGrowthSteps - 1) spread.clear();
  return spread;
}

std::vector<const Step*> StepsToCompare(const ProcessReport& process) {
  std::vector<const Step*> steps;
  for (const Phase& phase : PhasesOf(process)) {
    std::ranges::copy(SpreadSteps(process, phase.steps), std::back_inserter(steps));
  }
  return steps;
}

int64_t SlopeOf(const std::vector<int64_t>& bytes, const std::vector<const Step*>& steps) {
  const auto floor_from = [&](size_t first) {
    return *std::min_element(bytes.begin() + first, bytes.end());
  };
  const int64_t middle = floor_from(bytes.size() / 2);
  if (floor_from(0) >= middle || middle >= bytes.back()) return 0;
  std::vector<int64_t> slopes;
  for (size_t i = 0; i < bytes.size(); ++i) {
    for (size_t j = i + 1; j < bytes.size(); ++j) {
      slopes.push_back((bytes[j] - bytes[i]) /
                       static_cast<int64_t>(steps[j]->index - steps[i]->index));
    }
  }
  // Batches of random sizes would otherwise seem to grow in one run of four.
  const size_t falls = std::ranges::count_if(slopes, [](int64_t slope) { return slope < 0; });
  return falls > slopes.size() / 5 ? 0 : Median(std::move(slopes));
}

Growth GrowthOf(std::span<const Snapshot> snapshots, const std::vector<const Step*>& steps,
                Attribution& attribution, Grouping grouping, int64_t least_stackless_bytes) {
  std::map<std::string, std::vector<int64_t>> histories;
  std::vector<Holder> holders;
  for (size_t i = 0; i < snapshots.size(); ++i) {
    holders = attribution.GroupEachLayer(snapshots[i], grouping);
    for (const Holder& holder : holders) {
      histories.try_emplace(KeyOf(holder), snapshots.size()).first->second[i] = holder.bytes;
    }
  }
  Growth growth{snapshots.front().series, snapshots.front().bytes, snapshots.back().bytes, 0, {}};
  for (Holder& holder : holders) {
    const int64_t slope = SlopeOf(histories[KeyOf(holder)], steps);
    if (slope < (holder.stackless ? least_stackless_bytes : 1)) continue;
    growth.bytes_per_step += slope;
    growth.growers.push_back({std::move(holder), slope});
  }
  std::ranges::stable_sort(growth.growers, std::greater(), &Grower::bytes_per_step);
  return growth;
}

absl::StatusOr<GrowthWindow> ChooseGrowthWindow(const Report& report, const Choice& choice) {
  const auto processes = ChooseProcesses(report, choice);
  if (!processes.ok()) return processes.status();
  if (absl::Status status = CheckSeries(*processes, choice.series); !status.ok()) return status;
  const auto weight = [](const GrowthWindow& window) {
    return std::pair(GainOf(window), Precedence(window.process));
  };
  std::optional<GrowthWindow> best;
  std::set<std::string> names;
  size_t most_steps = 0;
  for (const ProcessReport* process : *processes) {
    std::vector<const Step*> longest;
    uint64_t length = 0;
    for (Phase& phase : PhasesOf(*process)) {
      names.insert(phase.name);
      const bool wanted = choice.step.empty() || choice.step == phase.name;
      if (!wanted || phase.step_count() <= length) continue;
      length = phase.step_count();
      longest = std::move(phase.steps);
    }
    most_steps =
        std::max<size_t>(most_steps, length - std::ranges::count(longest, true, &Step::partial));
    GrowthWindow window{process, SpreadSteps(*process, longest),
                        SeriesToSearch(*process, choice.series)};
    if (window.steps.empty() || window.series.empty()) continue;
    if (!best || weight(window) > weight(*best)) best = std::move(window);
  }
  if (best) return *best;
  if (!choice.step.empty() && !names.contains(choice.step))
    return NoSuch("phase", choice.step, names);
  return absl::InvalidArgumentError(
      absl::StrCat("--growth compares the ends of steps, and needs ", kLeastGrowthSteps,
                   " whole ones of a phase; this run has ", most_steps));
}

std::vector<Growth> FindGrowth(const GrowthWindow& window, Attribution& attribution,
                               Grouping grouping) {
  std::vector<Moment> moments;
  for (const Series series : window.series) {
    for (const Step* step : window.steps) moments.push_back(Moment::EndOf(*step, series));
  }
  const std::vector<Snapshot> snapshots = TakeSnapshots(*window.process->file, moments);
  std::vector<Growth> growths;
  for (size_t first = 0; first < snapshots.size(); first += window.steps.size()) {
    growths.push_back(GrowthOf(std::span(snapshots).subspan(first, window.steps.size()),
                               window.steps, attribution, grouping, kNoiseBytesPerStep));
  }
  // The series of most interest comes first, unless another grows much faster.
  const int64_t fastest = std::ranges::max(growths, {}, &Growth::bytes_per_step).bytes_per_step;
  const auto shown = std::ranges::find_if(
      growths, [&](const Growth& growth) { return 2 * growth.bytes_per_step >= fastest; });
  std::rotate(growths.begin(), shown, shown + 1);
  return growths;
}

}  // namespace truepeak

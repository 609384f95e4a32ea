#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/causes/attribution.h"
#include "analysis/causes/choice.h"

namespace truepeak {

inline constexpr size_t kLeastGrowthSteps = 4;

// The steps at whose ends memory is compared, spread over the later part of a phase. None if it has
// too few whole ones. `steps` may be abridged, if they still have their first and those chosen. Of
// a summary, only steps whose holders it has kept are chosen.
std::vector<const Step*> SpreadSteps(const ProcessReport& process,
                                     std::span<const Step* const> steps);

// Those that ChooseGrowthWindow needs an abridged process to keep.
std::vector<const Step*> StepsToCompare(const ProcessReport& process);

// The median of the slopes between all pairs of samples, which one odd step does not move. It is 0
// unless the floor under the samples rises in both halves, and at most a fifth of the pairs fall.
int64_t SlopeOf(const std::vector<int64_t>& bytes, const std::vector<const Step*>& steps);

// A phase's spread steps, and what to search in them.
struct GrowthWindow {
  const ProcessReport* process = nullptr;
  std::vector<const Step*> steps;
  // In order of interest.
  std::vector<Series> series;
};

// Of the chosen processes, the one that gains most. Without a phase in `choice.step`, it takes the
// longest. An error if none has enough steps.
absl::StatusOr<GrowthWindow> ChooseGrowthWindow(const Report& report, const Choice& choice);

struct Grower {
  // As it is at the end of the last step.
  Holder holder;
  int64_t bytes_per_step = 0;
};

struct Growth {
  Series series = 0;
  // All of the series, at the ends of the window's first and last step.
  int64_t first_bytes = 0;
  int64_t last_bytes = 0;
  // The sum over `growers`.
  int64_t bytes_per_step = 0;
  // Fastest first.
  std::vector<Grower> growers;
};

// From one series' snapshots at the ends of `steps`. Blocks without a stack count only if they gain
// `least_stackless_bytes` a step.
Growth GrowthOf(std::span<const Snapshot> snapshots, const std::vector<const Step*>& steps,
                Attribution& attribution, Grouping grouping, int64_t least_stackless_bytes);

// What keeps growing: it must gain in both halves of the window, which a cache that fills once does
// not. There is one for each series of the window, and the first is the one to show.
std::vector<Growth> FindGrowth(const GrowthWindow& window, Attribution& attribution,
                               Grouping grouping);

}  // namespace truepeak

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// The one definition of growth: the rate at which a series' own level is still rising, judged from
// its level at the ends of steps. A rise counts if it recurs, and has not stopped.
//
//   MiB at the end of each step       growth         why
//   10 11 12 13 14 15 16 17 18        1 a step
//   10 10 13 13 13 16 16 16 19        1 a step       3 in every third step
//   10 10 10 10 10 10 12 14 16        2 a step       it began late, so this is its present rate
//   10 11 12 93 94 95 96 97 98        1 a step       the jump of 80 came only once
//   10 12 14 16 18 18 18 18 18        none           a cache that filled
//   10 17 11 14 18 10 16 12 15        none           batches of random sizes
//   10 12 14 16 10 12 14 16 10        2 a step       a sawtooth: the rate between the drops
namespace truepeak {

struct StepLevel {
  uint64_t step = 0;
  int64_t bytes = 0;
};

struct Sawtooth {
  // Both fields are medians over the drops.
  int64_t drop_bytes = 0;
  uint64_t steps_between_drops = 0;
};

struct Trend {
  int64_t bytes_per_step = 0;
  // The indices of the levels between which the series rose. For a sawtooth, its longest climb.
  size_t first = 0;
  size_t last = 0;
  // The indices of the levels that were reached by a one-off jump, which the rate leaves out.
  std::vector<size_t> jumps;
  std::optional<Sawtooth> sawtooth;
};

// For both functions below, `levels` must be in order of step and about evenly spaced.

// The rise that is never given back.
std::optional<Trend> FindLastingRise(std::span<const StepLevel> levels);

// A steady climb that is cut by drops of at least `least_drop_bytes`.
std::optional<Trend> FindSawtooth(std::span<const StepLevel> levels, int64_t least_drop_bytes);

}  // namespace truepeak

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/growth/trend.h"
#include "ledger/model/series.h"
#include "ledger/model/stack_id.h"

// A series' growth in a phase, as every command shows it. trend.h has the definition; this adds
// what is particular to each series, and to a phase's steps.
namespace truepeak {

// One step of warm-up, and three to compare.
inline constexpr size_t kLeastGrowthSteps = 4;

// A cache or a queue may take this many to reach its working size.
inline constexpr uint64_t kSettlingSteps = 8;

// From the end of one step of a phase to the end of a later one, by their indexes.
struct StepRange {
  uint64_t first = 0;
  uint64_t last = 0;

  uint64_t length() const { return last - first; }
};

struct Growth {
  // 0 if the series does not grow. Of a sawtooth, the rise between the drops.
  int64_t bytes_per_step = 0;
  // The part of it that no drop gives back.
  int64_t lasting_bytes_per_step = 0;
  // The steps in which it grew, or else all that were compared; and the levels at their two ends.
  StepRange steps;
  int64_t first_bytes = 0;
  int64_t last_bytes = 0;
  // The first and the last level that were compared.
  StepLevel phase_first;
  StepLevel phase_last;
  // Where the level made a jump that is not in the rate.
  std::vector<StepRange> jumps;
  std::optional<Sawtooth> sawtooth;
  bool rises_in_each_step = false;
  // Whether the level moves by much in some steps and not in others, which can hide a growth.
  bool moves_irregularly = false;
  // As it was measured with: see Variability.
  int64_t swing_bytes = 0;
  // In order. See holder_filter.h.
  std::vector<StackId> holders_left_out;

  double rise_bytes() const {
    return static_cast<double>(bytes_per_step) * static_cast<double>(steps.length());
  }

  // Whether it is worth a user's attention. An interpreter's own bookkeeping is not.
  bool matters() const;
};

// A device's other series are parts or sums of these, and so tell nothing more.
constexpr bool CanLeadGrowth(Series series) {
  return !IsOnDevice(series) || IsOnDevice(series, kUsed) || IsOnDevice(series, kReserved) ||
         IsOnDevice(series, kManaged) || IsOnDevice(series, kProcess);
}

// What else moves a series' level, so that a rise proves less.
struct Variability {
  // Whether timing decides it, as with a queue of batches.
  bool by_timing = false;
  // For a pool's reserve or RSS: how much of what was freed the allocator may keep. That is about
  // twice what the blocks inside it rise by in a step.
  int64_t swing_bytes = 0;
};

// `levels` are evenly spaced over the phase, and there are at least three. `latest` has every one
// of the last steps, or is empty if `levels` has them already.
Growth MeasureGrowth(Series series, std::span<const StepLevel> levels,
                     std::span<const StepLevel> latest = {}, Variability variability = {});

// Where a step ended.
struct StepEnd {
  uint64_t index = 0;
  uint64_t time_ns = 0;
  // How many of the trace's events had been replayed.
  uint64_t event = 0;
};

// Of a phase that has enough whole steps after its warm-up.
struct PhaseGrowth {
  // The steps that were compared.
  std::vector<StepEnd> ends;
  // For each series that was known at three of them.
  std::map<Series, Growth> own;
  // Of the sum over the process's workers, by the process's steps.
  std::map<Series, Growth> of_workers;
  // What each series gained inside these steps, as opposed to between them.
  std::map<Series, int64_t> bytes_gained_inside;

  // Null for a series that `own` lacks.
  const Growth* Find(Series series) const {
    const auto found = own.find(series);
    return found != own.end() ? &found->second : nullptr;
  }

  int64_t RateOf(Series series) const {
    return own.contains(series) ? own.at(series).bytes_per_step : 0;
  }

  // The series of `own` whose growth matters, less those that only repeat another's: a pool
  // reserves what its tensors use, and RSS follows the heap.
  std::vector<Series> GrowingSeries() const;
  // The same for `of_workers`.
  std::vector<Series> GrowingSeriesOfWorkers() const;
};

// By phase.
using GrowthByPhase = std::map<std::string, PhaseGrowth>;

}  // namespace truepeak

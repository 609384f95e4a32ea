#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/model/report.h"

namespace truepeak {

// Keeps the levels at the ends of a process's steps, as they are replayed, and measures their
// growth. Its memory does not grow with a phase's length: it keeps each of the latest steps, and of
// the earlier steps every second, then every fourth, and so on.
class GrowthTracker {
 public:
  // Leaves out the first `warmup_steps` of each phase, and always step 0, which makes the
  // optimizer's state and the libraries' caches. Ignores any phases after the first `most_phases`.
  explicit GrowthTracker(uint64_t warmup_steps = 1, size_t most_phases = SIZE_MAX)
      : warmup_steps_(warmup_steps), most_phases_(most_phases) {}

  void Add(const StepFacts& step, const Interval& interval);

  GrowthByPhase Measure(bool process_has_ended) const;

 private:
  // The level of each series at the ends of some steps.
  struct Samples {
    void Add(const StepEnd& end, const Interval& interval);
    void AddLastOf(const Samples& other);
    // The levels in `columns[place]`. If `place` is one past the end, adds a column for `series`.
    std::vector<int64_t>& ColumnAt(size_t place, Series series);
    void Keep(auto wanted);
    std::vector<StepLevel> LevelsOf(Series series, uint64_t last_index) const;

    std::vector<StepEnd> ends;
    // For each series, its levels at `ends`. A sampled series has none before its first sample.
    std::vector<std::pair<Series, std::vector<int64_t>>> columns;
  };

  struct PhaseSamples {
    int64_t SwingInside(Series series) const;

    // The first step, and those whose index is a multiple of `stride`.
    Samples spread;
    uint64_t stride = 1;
    Samples latest;
    // Both are indexed like Interval::entries.
    std::vector<int64_t> bytes_gained_inside;
    std::vector<int64_t> largest_swing_bytes;
    bool by_the_clock = false;
  };

  uint64_t warmup_steps_;
  size_t most_phases_;
  std::map<std::string, PhaseSamples> phases_;
};

}  // namespace truepeak

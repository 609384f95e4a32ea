#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/model/statistics.h"

namespace truepeak {

// How one figure varies from rank to rank. In a tie, `worst_rank` is the lowest rank.
struct Spread {
  size_t ranks = 0;
  int64_t min = 0;
  int64_t median = 0;
  int64_t max = 0;
  uint32_t worst_rank = 0;
};

// Collects one figure for each rank: the highest that is added for any of the rank's processes.
class RankFigures {
 public:
  // A launcher, or a process without a rank, is ignored.
  void Add(const ProcessReport& process, int64_t bytes);

  // Nothing for fewer than two ranks.
  std::optional<Spread> ToSpread() const;

 private:
  std::map<uint32_t, int64_t> by_rank_;
};

struct SeriesSpread : Spread {
  // The name of a phase, or of an interval outside steps. Nothing for the whole run.
  std::optional<std::string> phase;
  // Ranks use different devices, so a device series is `cuda.X`: each rank's fullest device.
  std::string series;
  Accuracy accuracy = Accuracy::kExact;  // The worst of any rank.
};

// The spread of the main processes' peaks in each series: over the whole run, in each phase, and
// outside steps.
std::vector<SeriesSpread> SpreadsOf(const Report& report);

// The spread of the main processes' peaks in one series, over the `wanted` steps and intervals.
std::optional<Spread> SpreadOf(const Report& report, const std::string& series,
                               const IntervalFilter& wanted);

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/model/report.h"

namespace truepeak {

// The lower of the two middle values, so that it is a figure that occurred.
int64_t Median(std::vector<int64_t> values);

// The prefix of a series that is summed over a host's processes.
inline constexpr std::string_view kJobPrefix = "job.";

// The series that answer "how much?" for a process: `used` on each device, the fullest first, then
// the heap, and with no device its tensors. If it has none of these, its first kind.
std::vector<Series> HeadlineSeries(const ProcessReport& process);

// Where a series was highest.
struct PeakLocation {
  const ProcessReport* process = nullptr;
  Series series = 0;
  Figures figures;
  // Null if it was outside steps, in the interval that `outside` names.
  const Step* step = nullptr;
  Outside outside = kStartup;

  const Interval& interval() const { return step != nullptr ? *step : *process->outside[outside]; }
};

// Prefers a step to an equally high interval outside steps, and the earliest of equal steps.
// `wanted` is given each one's phase and index; the intervals have their names, and no index.
using IntervalFilter = std::function<bool(std::string_view phase, std::optional<uint64_t> index)>;
std::optional<PeakLocation> LocatePeak(const ProcessReport& process, Series series,
                                       const IntervalFilter& wanted = nullptr);

// Of processes with equal figures, the one to name has the most: the lowest rank, as in a Spread.
inline int64_t Precedence(const ProcessReport* process) {
  return process != nullptr ? -int64_t{process->rank.value_or(0)} : 0;
}

// Whether one peak is more of an answer than another: a device's before a heap's, and then the
// higher.
bool Outranks(const PeakLocation& one, const PeakLocation& other);

// The run's answer: the one that outranks all others, helpers' and compilers' aside.
std::optional<PeakLocation> LocateHeadline(const Report& report);

struct Phase {
  std::string name;
  // Of an abridged process, only some.
  std::vector<const Step*> steps;

  uint64_t step_count() const { return steps.back()->index + 1; }
};

// In order of first appearance.
std::vector<Phase> PhasesOf(const ProcessReport& process);

// Over the steps' peaks. A partial step counts towards the median only if there is no other.
struct PhaseStatistics {
  int64_t first = 0;
  int64_t median = 0;
  int64_t max = 0;
};

// It needs all of the phase's steps. Nothing for a sampled series that none of the steps has a
// reading of.
std::optional<PhaseStatistics> Summarize(const Phase& phase, Series series);

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/model/report.h"

namespace truepeak {

// For an even count, returns the lower middle value, so that the result is a figure that occurred.
int64_t Median(std::vector<int64_t> values);

// The prefix of a series that is summed over a host's processes.
inline constexpr std::string_view kJobPrefix = "job.";

// The series that a report leads with: `used` on each device, the fullest first, then host.heap,
// then host.tensors if no device was used. Failing all these, the first series that was measured.
std::vector<Series> HeadlineSeries(const ProcessReport& process);

// A sort key by the first of those series: a device's peak is above any of the host's.
std::pair<bool, int64_t> HeadlineWeight(const ProcessReport* process);

// Where a series was highest.
struct PeakLocation {
  const ProcessReport* process = nullptr;
  Series series = 0;
  Figures figures;
  // Null if the peak was outside steps, in the interval that `outside` names.
  const Step* step = nullptr;
  Outside outside = kStartup;

  const Interval& interval() const { return step != nullptr ? *step : *process->outside[outside]; }
};

// Picks steps by phase and index. An interval outside steps comes with its name, and no index.
using IntervalFilter = std::function<bool(std::string_view phase, std::optional<uint64_t> index)>;
// Prefers a step to an equally high interval outside steps, and the earliest of equal steps.
std::optional<PeakLocation> LocatePeak(const ProcessReport& process, Series series,
                                       const IntervalFilter& wanted = nullptr);

// A sort key that breaks ties between processes: it is highest for the lowest rank, as in a Spread.
inline int64_t Precedence(const ProcessReport* process) {
  return process != nullptr ? -int64_t{process->rank.value_or(0)} : 0;
}

// Whether `one` makes a better headline than `other`: a device's peak beats a heap's, and then the
// higher peak wins.
bool Outranks(const PeakLocation& one, const PeakLocation& other);

// The peak that outranks all others in the run, leaving aside helpers and compilers.
std::optional<PeakLocation> LocateHeadline(const Report& report);

struct Phase {
  std::string name;
  // Only some of the phase's steps, if the process keeps only landmarks: see StepRetentionPolicy.
  std::vector<const Step*> steps;

  uint64_t step_count() const { return steps.back()->index + 1; }
};

// The process's phases, in order of first appearance.
std::vector<Phase> PhasesOf(const Timeline& process);

// Statistics of the steps' peaks. Partial steps count for the median only if no step is whole.
struct PhaseStatistics {
  int64_t first = 0;
  int64_t median = 0;
  int64_t max = 0;
};

// Works out the statistics of one series from a phase's steps.
class PhaseSummarizer {
 public:
  PhaseSummarizer(const Phase& phase, Series series) : series_(series) {
    whole_peaks_.reserve(phase.step_count());
  }

  // Call for each of the phase's steps, in order.
  void Add(const Step& step);

  // Nothing for a sampled series that has no sample in any step.
  std::optional<PhaseStatistics> Finish() &&;

 private:
  Series series_;
  std::optional<PhaseStatistics> statistics_;
  std::vector<int64_t> whole_peaks_;
};

// The same for a `phase` that has all its steps.
std::optional<PhaseStatistics> Summarize(const Phase& phase, Series series);

}  // namespace truepeak

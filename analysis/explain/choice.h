#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/aggregate/step_retention.h"
#include "analysis/model/rank_spread.h"
#include "analysis/model/statistics.h"

namespace truepeak {

// What the user wants explained. Whatever is left out is wherever the peak is highest.
struct Choice {
  // PHASE:N; or a phase, or startup, between or shutdown.
  std::string step;
  std::string series;
  std::optional<uint32_t> rank;
  std::optional<uint32_t> pid;
};

// In each of these, an error lists what the run has in place of a name that it lacks.

// Never empty.
absl::StatusOr<std::vector<const ProcessReport*>> ChooseProcesses(const Report& report,
                                                                  const Choice& choice);

// An error unless one of the processes has such a series, and it is made of blocks.
absl::Status CheckSeries(const std::vector<const ProcessReport*>& processes,
                         const std::string& pattern);

// The process's series that match; or without a pattern, its headline ones.
std::vector<Series> MatchingSeries(const ProcessReport& process, const std::string& pattern);

absl::StatusOr<PeakLocation> ChoosePeak(const Report& report, const Choice& choice);

// Keeps the step that ChoosePeak needs.
StepRetentionPolicy RetentionFor(const Choice& choice);

// How the same choice comes out on each rank, given the peak that ChoosePeak found.
std::optional<Spread> SpreadOfChoice(const Report& report, const Choice& choice,
                                     const PeakLocation& peak);

}  // namespace truepeak

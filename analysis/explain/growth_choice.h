#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/explain/choice.h"

namespace truepeak {

// One series' growth in one phase of a process, or of its workers.
struct GrowthPart {
  const ProcessReport* process = nullptr;
  std::string phase;
  Series series = 0;
  bool of_workers = false;

  const PhaseGrowth& phase_growth() const { return process->growth.at(phase); }
  const Growth& growth() const {
    return (of_workers ? phase_growth().of_workers : phase_growth().own).at(series);
  }
};

// Growths of one series and phase that are added together. The fastest part comes first.
struct GrowthSum {
  std::vector<GrowthPart> parts;
  // Whether `parts` cover every process of one host.
  bool is_job_total = false;
  // Whether the growth is too slow to matter, and so counts as 0.
  bool is_negligible = false;

  const GrowthPart& lead() const { return parts.front(); }
  int64_t bytes_per_step() const;
  // The part's bytes a step. A negligible part counts as 0 if the leading part is not negligible.
  int64_t RateOf(const GrowthPart& part) const;
  // The range of steps that grew, and the levels at its ends. If `is_negligible`, the whole phase.
  StepRange steps() const;
  int64_t first_bytes() const;
  int64_t last_bytes() const;
  Accuracy accuracy() const;
  std::string name() const;
};

// The process's own growth, and the growth of its workers unless that is negligible.
GrowthSum GrowthWithWorkers(const ProcessReport& process, const std::string& phase, Series series);

// Finds the series or job total that grows fastest, in the phase that most likely leaks it. If all
// growth is negligible, the result is a growth of 0 in the longest phase. But a series that
// `choice` names is reported however slowly it grows. Fails if no phase has enough steps.
absl::StatusOr<GrowthSum> ChooseGrowth(const Report& report, const Choice& choice);

// The series of a process that `explain --growth` searches, in order of preference.
std::vector<Series> SeriesToSearch(const ProcessReport& process, const std::string& pattern);

}  // namespace truepeak

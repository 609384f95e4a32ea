#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/explain/choice.h"

// Which of a run's growths is the answer.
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

// Parts of one series and phase that are added up. The fastest is first.
struct GrowthSum {
  std::vector<GrowthPart> parts;
  // Whether they are all that the processes of one host add.
  bool is_job_total = false;
  // Whether it is too slow to matter, and so counts as 0.
  bool is_negligible = false;

  const GrowthPart& lead() const { return parts.front(); }
  int64_t bytes_per_step() const;
  // 0 for a part that does not matter, beside one that does.
  int64_t RateOf(const GrowthPart& part) const;
  // The steps and the levels between which the parts grew; if it is negligible, those of the phase.
  StepRange steps() const;
  int64_t first_bytes() const;
  int64_t last_bytes() const;
  Accuracy accuracy() const;
  // "host.heap" or "job.host.heap".
  std::string name() const;
};

// The process's own growth, and its workers' if that matters.
GrowthSum GrowthWithWorkers(const ProcessReport& process, const std::string& phase, Series series);

// The series or job total that grows fastest, in the phase that adds most of it. If nothing grows
// by enough to matter, a growth of 0 in the longest phase; but a series that `choice` names is
// given however slowly it grows. An error if no phase has enough steps.
absl::StatusOr<GrowthSum> ChooseGrowth(const Report& report, const Choice& choice);

// Those of a process's series that `explain --growth` looks at, in order of interest.
std::vector<Series> SeriesToSearch(const ProcessReport& process, const std::string& pattern);

}  // namespace truepeak

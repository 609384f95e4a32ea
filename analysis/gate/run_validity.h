#pragma once

#include <string>
#include <vector>

#include "analysis/model/report.h"

namespace truepeak::gate {

// Why a run's figures may be lower than its job's, so that they can neither pass nor be a baseline.
struct Flaws {
  bool events_lost = false;
  RankSet missing_ranks;
  // A program could not be recorded, and all that was recorded is as small as a shell.
  bool only_helpers = false;
  // In a job without steps, any program may be the trainer: how each failed that left no trace.
  std::vector<std::string> failures_to_start;
  // Those that the job depends on, and that failed, were killed or have not ended.
  std::vector<const ProcessReport*> unfinished;
};

Flaws FindFlaws(const Report& report);

}  // namespace truepeak::gate

#pragma once

#include <string>
#include <vector>

#include "analysis/model/report.h"

namespace truepeak::gate {

// Why a run's figures may understate its job. Such a run can neither pass nor be a baseline.
struct Flaws {
  bool events_lost = false;
  RankSet missing_ranks;
  // A program could not be recorded, and all that was recorded is as small as a shell.
  bool only_helpers = false;
  // How each program failed that left no trace. Only in a job without steps, where any may train.
  std::vector<std::string> failures_to_start;
  // The processes that the job depends on, and that failed, were killed or have not ended.
  std::vector<const ProcessReport*> unfinished;
};

Flaws FindFlaws(const Report& report);

}  // namespace truepeak::gate

#pragma once

#include "analysis/aggregate/step_retention.h"
#include "analysis/job/parallel_runner.h"
#include "analysis/model/report.h"
#include "analysis/read/run_files.h"

namespace truepeak {

// Replays every trace of a run. Times are compared only within a host, since the clocks of hosts
// need not agree.
Report Analyze(const RunFiles& run, const ParallelRunner& runner = {},
               const StepRetentionPolicy& retention = {});

}  // namespace truepeak

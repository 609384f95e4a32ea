#pragma once

#include <span>
#include <vector>

#include "analysis/aggregate/process_aggregator.h"
#include "analysis/job/job_totals.h"
#include "analysis/job/parallel_runner.h"
#include "analysis/read/run_files.h"

namespace truepeak {

// Replays every trace of a run. Times are compared only within a host, since the clocks of hosts
// need not agree.
Report Analyze(const RunFiles& run, const ParallelRunner& runner = {},
               const StepRetentionPolicy& retention = {});

// The stages of Analyze follow. The follower of a running job uses them too.

// The traces that share a clock. Each group keeps the order of `files`.
std::vector<std::vector<const TraceFile*>> GroupByHost(std::span<const TraceFile* const> files);

struct HostResult {
  // In order of their start.
  std::vector<ProcessResult> processes;
  // Without them, the report has no entry for the host.
  const JobTotals* totals = nullptr;
};

// Sets the processes side by side: their ranks and roles, and the warnings that only the whole job
// shows. The report has the processes in the order given. `run` need not have its traces.
Report AssembleReport(std::vector<HostResult> hosts, const RunFiles& run);

// Filters each growth by its holders, and adds that of workers. It replays the processes concerned.
void RefineGrowth(Report& report, const ParallelRunner& runner);

}  // namespace truepeak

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

// Groups the traces by host and boot, and so by clock. Each group keeps the order of `files`.
std::vector<std::vector<const TraceFile*>> GroupByHost(std::span<const TraceFile* const> files);

struct HostResult {
  std::vector<ProcessResult> processes;  // In order of their start.
  // If null, the report has no entry for the host.
  const JobTotals* totals = nullptr;
};

// Joins the processes into one report, in the order given. It works out their ranks and roles, and
// the warnings that only the whole job shows. `run.traces` may be empty.
Report AssembleReport(std::vector<HostResult> hosts, const RunFiles& run);

// Runs FilterGrowthByHolders and AddWorkerGrowth, which replay some of the processes again.
void RefineGrowth(Report& report, const ParallelRunner& runner);

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "analysis/model/report.h"

// The steps of a thousand ranks do not fit in memory, and few of them decide anything. So a large
// job's processes keep only their landmarks:
//
// - of each phase: the first, the last, the last whole step, and the highest in each series;
// - every partial step, the first asynchronous one, and those in which a request failed.
//
// Peaks, where they were, and how a process ended are then found as they would be from all steps.
// Code that needs more either names its steps beforehand, or asks ReplayDetails for them.
namespace truepeak {

struct StepRetentionPolicy {
  // Picks further steps to keep, on any thread. Of a summary trace it sees only the steps that a
  // StepRetentionFilter lets through.
  std::function<std::vector<const Step*>(const ProcessReport&)> also_keep = nullptr;
  // How many of each phase's first steps are set apart from the rest, by `also_keep` and for
  // growth.
  uint64_t warmup_steps = 0;
  // Each phase keeps its step of this index.
  std::optional<uint64_t> named_index = std::nullopt;
  // Without it the report has no growth, which spares the replays that growth may take.
  bool wants_growth = true;
  // With several ranks, a process keeps only landmarks if it has more than a rank's share of these.
  uint64_t job_steps = 250'000;
  // For a job that may run for ever. If set, a process keeps little more than this many of its
  // latest steps in place of landmarks, and measures growth in no more than this many phases.
  std::optional<size_t> latest_steps = std::nullopt;
};

void KeepLandmarks(ProcessReport& process, const StepRetentionPolicy& retention);

// Drops the steps of the other phases.
void KeepSteps(ProcessReport& process, const std::function<bool(const std::string& phase)>& wanted);

}  // namespace truepeak

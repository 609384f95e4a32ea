#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/model/report.h"

// The steps of a thousand ranks do not fit in memory, and few of them decide anything. So a large
// job's processes keep only their landmarks:
//
// - of each phase: the first, the last, the last whole one, and the highest in each series;
// - every partial step, the first asynchronous one, and those in which a request failed.
//
// Peaks, where they were, and how a process ended are then found as they would be from all steps.
// Code that needs more either names its steps beforehand, or calls WithAllSteps.
namespace truepeak {

struct StepRetentionPolicy {
  // Picks further steps to keep, on any thread. Of a summary it sees only those that a
  // StepRetentionFilter lets through.
  std::function<std::vector<const Step*>(const ProcessReport&)> also_keep = nullptr;
  // How many of each phase's first steps are set apart from the rest, by `also_keep` and for
  // growth.
  uint64_t warmup_steps = 0;
  // Each phase keeps its step of this index.
  std::optional<uint64_t> named_index = std::nullopt;
  // Without it, no process is replayed again for its workers' growth, or to filter its own by
  // holders.
  bool wants_growth = true;
  // With several ranks, a process is abridged if it has more than a rank's share of these.
  uint64_t job_steps = 250'000;
};

void Abridge(ProcessReport& process, const StepRetentionPolicy& retention);

// Drops the steps of the other phases.
void KeepSteps(ProcessReport& process, const std::function<bool(const std::string& phase)>& wanted);

// The process itself, or if it is abridged a copy, for which its trace is replayed again.
std::shared_ptr<const ProcessReport> WithAllSteps(const ProcessReport& process);

}  // namespace truepeak

#pragma once

#include <cstdint>

#include "analysis/aggregate/step_retention.h"
#include "analysis/gate/profile.h"
#include "analysis/job/parallel_runner.h"
#include "analysis/symbols/symbols.h"

namespace truepeak::gate {

// Measures the figures that `check` compares for the plan's series, and the source lines behind
// them. Each process that has steps, or holds one of the peaks, is replayed up to three times more.
Profile Measure(const Report& report, Symbols& symbols, const Plan& plan,
                const ParallelRunner& runner = {});

// The policy with which the report for Measure must be made. `plan` must outlive the policy.
StepRetentionPolicy RetentionFor(const Plan& plan);

// How many whole steps a phase must have for its growth to be measured.
uint64_t StepsForGrowth(uint64_t warmup_steps);

}  // namespace truepeak::gate

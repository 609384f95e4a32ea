#pragma once

#include <cstdint>

#include "analysis/aggregate/step_retention.h"
#include "analysis/gate/profile.h"
#include "analysis/job/parallel_runner.h"
#include "analysis/symbols/symbols.h"

namespace truepeak::gate {

// The figures of the plan's series, with their lines. Each process that has steps, or holds one of
// the peaks, is replayed up to three times more.
Profile Measure(const Report& report, Symbols& symbols, const Plan& plan,
                const ParallelRunner& runner = {});

// Measure needs a report that was made with this. `plan` must outlive it.
StepRetentionPolicy RetentionFor(const Plan& plan);

// How many whole steps a phase must have for its growth to be measured.
uint64_t StepsForGrowth(uint64_t warmup_steps);

}  // namespace truepeak::gate

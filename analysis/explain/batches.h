#pragma once

#include "analysis/model/report.h"

namespace truepeak {

// The step whose batch is the usual one in the phase of `step`: the most frequent, and where shapes
// keep changing, that of the step with the median peak of `series`. Null if `step` has the usual
// batch itself, or if batches are not known. `process` must have all its steps.
const Step* StepWithTheUsualBatch(const ProcessReport& process, const Step& step, Series series);

}  // namespace truepeak

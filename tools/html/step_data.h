#pragma once

#include <vector>

#include "analysis/model/report.h"
#include "tools/html/encoding.h"

namespace truepeak::html {

struct StepData {
  // The steps that the page has, in time order.
  std::vector<const Step*> kept;
  Json json;
};

// Encodes every step if all fit the budget. Otherwise each phase is cut into groups of neighbouring
// steps, and only each group's highest step in each of `series` is kept, plus the first and last.
StepData StepsFor(const ProcessReport& process, const std::vector<Series>& series,
                  size_t budget_bytes);

// The statistics of each phase, and the peaks outside steps, over all steps.
Json PhasesFor(const ProcessReport& process, const std::vector<Series>& series,
               size_t budget_bytes);

}  // namespace truepeak::html

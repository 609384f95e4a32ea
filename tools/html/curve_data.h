#pragma once

#include <vector>

#include "analysis/model/report.h"
#include "tools/html/encoding.h"

namespace truepeak::html {

// The curves of `series`, from the first of the process's steps and intervals to the last, in as
// much detail as the budget allows. The process must have at least one of those.
Json CurvesFor(const ProcessReport& process, const std::vector<Series>& series,
               size_t budget_bytes);

}  // namespace truepeak::html

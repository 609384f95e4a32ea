#pragma once

#include <vector>

#include "analysis/replay/curves.h"
#include "tools/html/encoding.h"

namespace truepeak::html {

// For the finest curves that a page could hold, over the process's lifetime, which it must have.
CurveRequest FinestCurves(const ProcessReport& process);

// The `curves` of that request, for `series`, in as much detail as the budget allows.
Json CurvesFor(const ProcessReport& process, std::map<Series, Curve> curves,
               const std::vector<Series>& series, size_t budget_bytes);

}  // namespace truepeak::html

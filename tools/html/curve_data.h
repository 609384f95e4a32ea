#pragma once

#include <vector>

#include "analysis/replay/curves.h"
#include "tools/html/encoding.h"

namespace truepeak::html {

// The request for the finest curves that a page could hold. The process must have a Lifetime().
CurveRequest FinestCurves(const ProcessReport& process);

// Encodes the `curves` that FinestCurves asked for, thinning them until `series` fit the budget.
// A series that has roles in `compositions` gets a level for each role too.
Json CurvesFor(const ProcessReport& process, std::map<Series, Curve> curves,
               const std::map<Series, Composition>& compositions, const std::vector<Series>& series,
               size_t budget_bytes);

}  // namespace truepeak::html

#pragma once

#include <vector>

#include "analysis/model/report.h"
#include "analysis/symbols/symbols.h"
#include "tools/html/encoding.h"
#include "tools/html/stack_table.h"

namespace truepeak::html {

// What was live at as many of the process's peaks as fit the budget, by series and place. Each has
// its largest holders by line, layer, scope and stack, and one sum for the others. What is added to
// `table` counts towards the budget.
Json HoldersFor(const ProcessReport& process, const std::vector<const Step*>& steps,
                const std::vector<Series>& series, Symbols& symbols, StackTable& table,
                size_t budget_bytes);

}  // namespace truepeak::html

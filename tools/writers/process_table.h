#pragma once

#include <vector>

#include "analysis/model/report.h"
#include "tools/writers/document.h"
#include "tools/writers/words.h"

namespace truepeak {

// Launchers, then main processes by rank.
std::vector<const ProcessReport*> InDisplayOrder(const Report& report);

// A row for each launcher and main process, with a row for its workers below it, and a row for all
// helpers. Only the `max_processes` with the highest peaks are listed. A lone process gets no rows.
Table ProcessTable(const Report& report, Unit unit, size_t max_processes);

}  // namespace truepeak

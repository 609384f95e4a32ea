#pragma once

#include <filesystem>

#include "analysis/model/report.h"
#include "analysis/symbols/symbols.h"
#include "tools/writers/document.h"
#include "tools/writers/words.h"

namespace truepeak {

// One screen: the answer, what a sample would have said, the process that it came from, and why.
Document ExitReport(const Report& report, Symbols& symbols, const std::filesystem::path& run);

// The same, with every step of every main process. Steps show the headline series, or with
// `every_series` all that the report has.
Document FullOverview(const Report& report, Symbols& symbols, Unit unit, bool every_series);

// The same without single steps, and with only the worst process in detail: one screen for any
// number of ranks.
Document BriefOverview(const Report& report, Symbols& symbols, Unit unit, bool every_series);

}  // namespace truepeak

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/statistics.h"
#include "tools/formats/document.h"
#include "tools/formats/words.h"

namespace truepeak {

// " (rank 1, train step 3)", or "" if there is nothing to tell apart. `step` may be null.
std::string Where(const Report& report, const ProcessReport& process, const Step* step);
std::string Where(const Report& report, const PeakLocation& peak);

// An answer, and below it the remarks that are not empty, and whether events were lost.
Lines Remarked(const Report& report, const std::string& answer, std::vector<std::string> remarks);

// An overview's first lines: the peak, and what a reader must know before believing it.
Lines Answer(const Report& report, const std::optional<PeakLocation>& peak, Unit unit);

}  // namespace truepeak

#pragma once

#include <string>
#include <vector>

#include "analysis/model/rank_spread.h"
#include "tools/writers/document.h"
#include "tools/writers/words.h"

namespace truepeak {

// "over 8 ranks: min 1.0 GiB, median 1.2 GiB, max 1.4 GiB (rank 5)".
std::string SpreadLine(const Report& report, const Spread& spread, Unit unit);

// The lowest, median and highest rank in each `shown` series, for the whole run and each phase.
Table SpreadsTable(const Report& report, const std::vector<Series>& shown, Unit unit);

}  // namespace truepeak

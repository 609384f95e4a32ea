#pragma once

#include <string>
#include <vector>

#include "analysis/model/rank_spread.h"
#include "tools/writers/document.h"
#include "tools/writers/words.h"

// How the ranks of a job compare.
namespace truepeak {

// "over 8 ranks: min 1.0 GiB, median 1.2 GiB, max 1.4 GiB (rank 5)".
std::string SpreadLine(const Report& report, const Spread& spread, Unit unit);

// For the whole run and each phase, in the series that are `shown`, on whichever device.
Table SpreadsTable(const Report& report, const std::vector<Series>& shown, Unit unit);

}  // namespace truepeak

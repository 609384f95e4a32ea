#pragma once

#include <string>

#include "analysis/model/statistics.h"
#include "analysis/symbols/symbols.h"
#include "tools/writers/words.h"

// What a report's first lines say about GPUs, beside `peak`, the headline. Each gives "" if it has
// nothing to say.
namespace truepeak {

// ", pool reserved 510.0 MiB of 16.00 GiB": the most that the headline's device ever had.
std::string ReservedText(const PeakLocation& peak, Unit unit);

// The most that nvidia-smi showed for any one process.
std::string NvidiaSmiLine(const Report& report, const PeakLocation& peak, Unit unit);

// The fullest card's total, if its processes together had more than the figures above tell.
std::string CardTotalLine(const Report& report, const PeakLocation& peak, Unit unit);

// The most that a rank took on another rank's card, and the line that took it.
std::string MisplacedMemoryLine(const Report& report, const PeakLocation& peak, Symbols& symbols,
                                Unit unit);

}  // namespace truepeak

#pragma once

#include <string>

#include "analysis/model/statistics.h"
#include "analysis/symbols/symbols.h"
#include "tools/writers/words.h"

// What a report's first lines say about GPUs. `peak` is the run's main peak, which the first line
// gives. Each function returns "" if it has nothing to say.
namespace truepeak {

// ", pool reserved 510.0 MiB of 16.00 GiB": the most that pools ever had on the device of `peak`.
std::string ReservedText(const PeakLocation& peak, Unit unit);

// The most that nvidia-smi showed for any one process.
std::string NvidiaSmiLine(const Report& report, const PeakLocation& peak, Unit unit);

// The fullest card's total, if its processes together had more than any one of them.
std::string CardTotalLine(const Report& report, const PeakLocation& peak, Unit unit);

// The most that a rank took on another rank's card, and the line that took it.
std::string MisplacedMemoryLine(const Report& report, const PeakLocation& peak, Symbols& symbols,
                                Unit unit);

}  // namespace truepeak

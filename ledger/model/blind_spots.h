#pragma once

#include <cstdint>
#include <string_view>

#include "ledger/model/series.h"

// What a warning with a given code means for a series.
namespace truepeak {

// Whether it makes the series approximate.
bool MakesApproximate(std::string_view code, Series series);

// Whether it says that the series was not measured at all.
bool Hides(std::string_view code, Series series, int64_t peak_bytes);

}  // namespace truepeak

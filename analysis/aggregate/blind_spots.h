#pragma once

#include <vector>

#include "analysis/model/report.h"

namespace truepeak {

// Makes a process's series say no more than its warnings allow: marks them approximate, or removes
// those that were not measured.
void ApplyBlindSpots(const std::vector<Warning>& warnings, ProcessReport& process);

}  // namespace truepeak

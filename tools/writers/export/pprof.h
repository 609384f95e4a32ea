#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "analysis/model/report.h"
#include "analysis/model/statistics.h"
#include "analysis/symbols/symbols.h"
#include "tools/writers/export/run_clock.h"

namespace truepeak {

// What was live at a peak, as a gzipped heap profile. The peak's series must have holders.
absl::StatusOr<std::string> PprofProfile(const Report& report, const PeakLocation& peak,
                                         const RunClock& clock, Symbols& symbols);

}  // namespace truepeak

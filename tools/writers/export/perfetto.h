#pragma once

#include <string>

#include "analysis/model/report.h"
#include "tools/writers/export/run_clock.h"

namespace truepeak {

// The run as a trace in Perfetto's own protobuf format.
std::string PerfettoTrace(const Report& report, const RunClock& clock);

}  // namespace truepeak

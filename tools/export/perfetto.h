#pragma once

#include <string>

#include "analysis/report.h"
#include "tools/export/run_clock.h"

namespace truepeak {

// A trace in Perfetto's own protobuf format. It replays each process once more.
std::string PerfettoTrace(const Report& report, const RunClock& clock);

}  // namespace truepeak

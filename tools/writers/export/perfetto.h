#pragma once

#include <string>

#include "analysis/model/report.h"
#include "tools/writers/export/run_clock.h"

namespace truepeak {

// A trace in Perfetto's own protobuf format. It replays each process once more.
std::string PerfettoTrace(const Report& report, const RunClock& clock);

}  // namespace truepeak

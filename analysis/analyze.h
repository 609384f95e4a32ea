#pragma once

#include "analysis/report.h"
#include "analysis/run_files.h"

namespace truepeak {

// Replays every trace of a run. Hosts are taken one by one, since their clocks need not agree.
Report Analyze(const RunFiles& run);

}  // namespace truepeak

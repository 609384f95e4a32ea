#pragma once

#include "analysis/abridge.h"
#include "analysis/crew.h"
#include "analysis/report.h"
#include "analysis/run_files.h"

namespace truepeak {

// Replays every trace of a run. Times are compared only within a host, since the clocks of hosts
// need not agree.
Report Analyze(const RunFiles& run, const Crew& crew = {}, const Abridgement& abridgement = {});

}  // namespace truepeak

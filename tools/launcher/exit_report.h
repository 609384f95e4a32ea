#pragma once

#include <filesystem>

#include "analysis/job/parallel_runner.h"
#include "analysis/read/run_files.h"

namespace truepeak {

// Saves the run's symbols while the program's files are at hand. Then prints the exit report to
// stderr, unless `quiet`.
void MakeExitReport(const std::filesystem::path& folder, const LaunchFilter& launch, bool quiet,
                    const ParallelRunner& runner);

}  // namespace truepeak

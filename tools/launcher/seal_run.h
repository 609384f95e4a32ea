#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "analysis/read/run_files.h"
#include "base/program_kind.h"
#include "tools/launcher/child.h"

namespace truepeak {

// Completes the run once the command has ended: moves what this launch's dead processes left in
// their buffers into their traces, and records the command's failure. If the command itself could
// not be recorded, adds a trace that says why. Readers also understand a trace that stays unsealed.
void SealRun(const std::filesystem::path& folder, const LaunchFilter& launch,
             const std::vector<std::string>& command, ProgramKind kind, const ChildResult& child);

}  // namespace truepeak

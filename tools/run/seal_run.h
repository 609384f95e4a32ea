#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "analysis/run_files.h"
#include "tools/run/child.h"

namespace truepeak {

// Makes the folder stand alone once the command has ended: seals the traces of the launch's dead
// processes, and adds a trace that says why, if the command itself could not be recorded. What
// cannot be sealed is left as it is, which readers also understand.
void SealRun(const std::filesystem::path& folder, const LaunchFilter& launch,
             const std::vector<std::string>& command, const ChildResult& child);

}  // namespace truepeak

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "analysis/read/run_files.h"
#include "base/program_kind.h"
#include "tools/launcher/child.h"

namespace truepeak {

// Makes the folder stand alone once the command has ended: seals the traces of the launch's dead
// processes, and sees that the command's failure is on record. If the command itself could not be
// recorded, it adds a trace that says why. What cannot be sealed is left as it is, which readers
// also understand.
void SealRun(const std::filesystem::path& folder, const LaunchFilter& launch,
             const std::vector<std::string>& command, ProgramKind kind, const ChildResult& child);

}  // namespace truepeak

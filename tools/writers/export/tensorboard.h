#pragma once

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/model/report.h"
#include "tools/io/output_files.h"
#include "tools/writers/export/run_clock.h"

namespace truepeak {

// An event file for each main process, in a subfolder of `folder`. Fails if such a subfolder holds
// another program's events, which TensorBoard would take for the same run.
absl::StatusOr<std::vector<OutputFile>> TensorBoardFiles(const Report& report,
                                                         const RunClock& clock,
                                                         const std::filesystem::path& folder);

// A warning if `folder` holds event files of an earlier export that `files` will not replace.
std::vector<Warning> EarlierExports(const std::filesystem::path& folder,
                                    const std::vector<OutputFile>& files);

}  // namespace truepeak

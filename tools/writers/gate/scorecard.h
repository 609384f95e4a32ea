#pragma once

#include <filesystem>
#include <span>

#include "tools/writers/document.h"
#include "tools/writers/gate/findings.h"

namespace truepeak::gate {

// What went wrong, then every figure, then the answer and the command that tells more.
Document Scorecard(const Findings& findings, const MeasuredRun& run,
                   std::span<const std::filesystem::path> paths);

// For a page that stands alone: the answer comes first, and the run's warnings last.
Document ScorecardPage(const Findings& findings, const MeasuredRun& run);

}  // namespace truepeak::gate

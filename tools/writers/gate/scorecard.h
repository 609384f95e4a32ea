#pragma once

#include <filesystem>
#include <span>

#include "tools/writers/document.h"
#include "tools/writers/gate/findings.h"

namespace truepeak::gate {

// The output of `check`: the failures, every figure, the conclusion, and a command that tells more.
Document Scorecard(const Findings& findings, const MeasuredRun& run,
                   std::span<const std::filesystem::path> paths);

// The page of `check --markdown`: the conclusion comes first, and the run's warnings last.
Document ScorecardPage(const Findings& findings, const MeasuredRun& run);

}  // namespace truepeak::gate

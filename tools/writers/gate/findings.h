#pragma once

#include <string>
#include <vector>

#include "analysis/gate/verdicts.h"
#include "tools/writers/gate/measured_run.h"

namespace truepeak::gate {

// The result of `check`. The MeasuredRun and the Rules must outlive it.
struct Findings {
  Outcome outcome = Outcome::kUnknown;  // kPass, kFail or kUnknown.
  // Why the run cannot be judged at all. `verdicts` then has only the figures that already failed.
  std::vector<std::string> obstacles;
  std::vector<Verdict> verdicts;
  // What a reader should know, though it decides nothing.
  std::vector<std::string> notes;
};

Findings FindingsOf(const MeasuredRun& run, const Rules& rules);

// For a failure: "train host.heap 280 -> 421 MiB (step 3): +256 MiB at train.py:72".
std::string FailureText(const Verdict& verdict);

}  // namespace truepeak::gate

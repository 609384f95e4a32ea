#pragma once

#include <string>
#include <vector>

#include "analysis/gate/verdicts.h"
#include "tools/writers/gate/measured_run.h"

namespace truepeak::gate {

// What `check` has to tell. The run and the rules must outlive it.
struct Findings {
  // kPass, kFail or kUnknown.
  Outcome outcome = Outcome::kUnknown;
  // Why none of the run can be judged. `verdicts` then has only the peaks that were over already.
  std::vector<std::string> obstacles;
  std::vector<Verdict> verdicts;
  // What a reader should know, though it decides nothing.
  std::vector<std::string> notes;
};

Findings FindingsOf(const MeasuredRun& run, const Rules& rules);

// For a failure: "train host.heap 280 -> 421 MiB (step 3): +256 MiB at train.py:72".
std::string FailureText(const Verdict& verdict);

}  // namespace truepeak::gate

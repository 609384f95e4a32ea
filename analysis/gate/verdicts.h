#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/gate/rules.h"

namespace truepeak::gate {

enum class Outcome {
  kPass,
  kFail,
  kUnknown,  // a gated figure is missing, or cannot be compared
  kNew,      // the baseline has no such figure, so only the run's peak gates it
  kGone,     // the run has no workers, or no such time outside steps, and so no memory there
};

// Its pointers are into the run and the rules that were judged.
struct Verdict {
  Subject subject;
  Outcome outcome = Outcome::kUnknown;
  // Each is null where there is none.
  const Figure* figure = nullptr;
  const Figure* baseline = nullptr;
  const Limit* limit = nullptr;
  // The most that passes. Only with kPass and kFail.
  int64_t allowed_bytes = 0;
  // Only with kUnknown.
  std::string reason;
  // Only with kFail: the few lines that account for most of it.
  std::vector<LineChange> blamed;
  // Whether those are gains since the baseline, and not merely the largest holders.
  bool blames_gains = false;
};

// First the baseline's figures, then the limits. A pass means nothing if the run has flaws.
std::vector<Verdict> Judge(const Profile& run, const Rules& rules);

}  // namespace truepeak::gate

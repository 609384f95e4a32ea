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
  kNew,      // the baseline has no such figure, so only the gate on the whole run covers it
  kGone,     // the run has no workers, or no such time outside steps, and so no memory there
};

// The result for one figure or limit. The pointers lead into the arguments of Judge.
struct Verdict {
  Subject subject;
  Outcome outcome = Outcome::kUnknown;
  // The run's figure, the baseline's figure and the limit. Each may be null.
  const Figure* figure = nullptr;
  const Figure* baseline = nullptr;
  const Limit* limit = nullptr;
  // The highest value that passes. Set only with kPass and kFail.
  int64_t allowed_bytes = 0;
  // Only with kUnknown: why the figure cannot be judged.
  std::string reason;
  // Only with kFail: the few lines that account for most of the rise, or of the figure.
  std::vector<LineChange> blamed;
  // Whether `blamed` has gains since the baseline, and not merely the largest holders.
  bool blames_gains = false;
};

// A verdict for each figure, then for each limit. A pass means nothing if FindFlaws finds a flaw.
std::vector<Verdict> Judge(const Profile& run, const Rules& rules);

}  // namespace truepeak::gate

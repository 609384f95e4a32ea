#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/gate/profile.h"

namespace truepeak::gate {

// A ceiling from --max or --max-growth. It needs no baseline.
struct Limit {
  bool of_growth = false;
  std::string phase;  // Empty for any phase.
  std::string series;
  int64_t bytes = 0;
  std::string text;  // The option's value, as it was typed.
};

// Reads [PHASE:]SERIES=SIZE.
absl::StatusOr<Limit> ParseLimit(const std::string& text, bool of_growth);

struct ToleranceRule {
  bool of_growth = false;
  std::string series;  // Empty for all series.
  Tolerance tolerance;
};

// Reads [SERIES=]TOLERANCE.
absl::StatusOr<ToleranceRule> ParseToleranceRule(const std::string& text, bool of_growth);

// Everything that `check` judges a run by.
struct Rules {
  // Only the series in `baseline->series` are gated.
  std::optional<Profile> baseline;
  std::vector<ToleranceRule> tolerances;
  std::vector<Limit> limits;

  // How far the baseline's `figure` may rise. `now` is the same figure in the `run` being checked.
  int64_t AllowanceFor(const Figure& figure, const Figure& now, const Profile& run) const;
};

// Fails if a tolerance names a series that the baseline does not gate.
absl::Status CheckTolerances(const Rules& rules);

// Catches typos: fails for a phase that is not in the run or the baseline, and is no common name.
absl::Status CheckPhases(const Rules& rules, const Profile& run);

}  // namespace truepeak::gate

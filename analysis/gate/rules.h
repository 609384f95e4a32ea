#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/gate/profile.h"

namespace truepeak::gate {

// A ceiling that needs no baseline.
struct Limit {
  bool of_growth = false;
  // Empty for any.
  std::string phase;
  std::string series;
  int64_t bytes = 0;
  // As it was typed.
  std::string text;
};

// [PHASE:]SERIES=SIZE.
absl::StatusOr<Limit> ParseLimit(const std::string& text, bool of_growth);

struct ToleranceRule {
  bool of_growth = false;
  // Empty for all.
  std::string series;
  Tolerance tolerance;
};

// [SERIES=]TOLERANCE.
absl::StatusOr<ToleranceRule> ParseToleranceRule(const std::string& text, bool of_growth);

// All that a run is held to.
struct Rules {
  // Its `series` are the gated ones.
  std::optional<Profile> baseline;
  std::vector<ToleranceRule> tolerances;
  std::vector<Limit> limits;

  // How far one of the baseline's figures may rise. `now` is the same figure of the run.
  int64_t AllowanceFor(const Figure& figure, const Figure& now, const Profile& run) const;
};

// An error for a tolerance that none of the baseline's figures would get.
absl::Status CheckTolerances(const Rules& rules);

// An error for a phase that no run is known to have: it is misspelt, rather than missing.
absl::Status CheckPhases(const Rules& rules, const Profile& run);

}  // namespace truepeak::gate

#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/model/report.h"

namespace truepeak {

// An empty list keeps everything.
struct Selection {
  // Each is a phase's name or else a comma-separated list, since a name may have commas too.
  std::vector<std::string> phases;
  RankSet ranks;
  std::vector<std::string> series;
};

// The names in such lists.
std::vector<std::string> SplitPhases(const std::vector<std::string>& lists,
                                     const std::set<std::string>& known);

// Drops what is not selected. Whole-run peaks and job totals keep their values, and warnings stay,
// other than that of missing ranks. A name that the report does not have is an error that lists
// the ones it has.
absl::Status Narrow(const Selection& selection, Report& report);

// For one who has asked only for ranks that are there.
void ExcuseMissingRanks(Report& report);

// The error for ranks that the report does not have, if any of these is one.
absl::Status CheckRanks(const RankSet& wanted, const Report& report);

// The error for another such name.
template <typename Name, typename Names>
absl::Status NoSuch(const char* what, const Name& name, const Names& valid) {
  return absl::InvalidArgumentError(
      absl::StrCat("this run has no ", what, " '", name, "'; it has ",
                   valid.empty() ? "none" : absl::StrJoin(valid, ", ")));
}

}  // namespace truepeak

#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/model/report.h"

namespace truepeak {

// The part of a report that the user asked for. An empty list selects everything.
struct Selection {
  // Each entry is one phase's name or a comma-separated list of names: see SplitPhases.
  std::vector<std::string> phases;
  RankSet ranks;
  std::vector<std::string> series;
};

// Splits each comma-separated list into phase names, unless the whole list is a `known` name.
std::vector<std::string> SplitPhases(const std::vector<std::string>& lists,
                                     const std::set<std::string>& known);

// Drops what is not selected. Whole-run peaks and job totals keep their values. Selecting ranks
// drops the warning about missing ranks. Selecting a name that the report lacks is an error.
absl::Status Narrow(const Selection& selection, Report& report);

// Drops the warning of missing ranks, for a user who has asked only for ranks that are there.
void ExcuseMissingRanks(Report& report);

absl::Status CheckRanks(const RankSet& wanted, const Report& report);

// The error for a phase, series or rank that the run does not have. It lists the `valid` names.
template <typename Name, typename Names>
absl::Status NoSuch(const char* what, const Name& name, const Names& valid) {
  return absl::InvalidArgumentError(
      absl::StrCat("this run has no ", what, " '", name, "'; it has ",
                   valid.empty() ? "none" : absl::StrJoin(valid, ", ")));
}

}  // namespace truepeak

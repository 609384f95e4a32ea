#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/gate/profile.h"

namespace truepeak::gate {

// The options that `baseline`, `check` and `diff` share.
struct GateOptions {
  // Empty for all ranks.
  RankSet ranks;
  std::vector<std::string> series;
  std::optional<uint32_t> warmup_steps;
  uint32_t jobs = 0;
};

// All that the gate keeps of a run.
struct MeasuredRun {
  Profile profile;
  std::vector<Warning> warnings;
  // Each reason why it can neither pass nor be a baseline. Details follow on further lines.
  std::vector<std::string> flaws;
  // Its figures may then be too high as well as too low.
  bool events_lost = false;
  bool ran_out_of_memory = false;
};

// The folders are taken together as one job. Of `options`, it heeds the ranks and the jobs.
absl::StatusOr<MeasuredRun> MeasureRun(std::span<const std::filesystem::path> paths,
                                       const Plan& plan, const GateOptions& options);

// Changes the plan by what the options give: --series and --warmup-steps.
absl::Status Amend(Plan& plan, const std::vector<std::string>& series,
                   std::optional<uint64_t> warmup_steps);

// A baseline's warm-up is fixed, and --series can only pick from its series.
absl::Status NarrowBaseline(Profile& baseline, const std::vector<std::string>& series,
                            std::optional<uint64_t> warmup_steps);

}  // namespace truepeak::gate

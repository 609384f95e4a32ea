#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "tools/commands/options.h"

namespace truepeak {

// The options that `serve` and `watch` share.
struct FollowOptions {
  std::filesystem::path run;
  std::string window = "2m";
};

void AddFollowOptions(CLI::App& command, FollowOptions& options);

// Reads a duration such as "500ms", "90s" or "1h30m", in nanoseconds. An error names `option`.
absl::StatusOr<uint64_t> ParseLength(const char* option, const std::string& text,
                                     const char* shortest);

// Checks that the run can be followed, and returns --window in nanoseconds.
absl::StatusOr<uint64_t> WindowOf(const FollowOptions& options);

}  // namespace truepeak

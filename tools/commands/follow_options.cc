#include "tools/commands/follow_options.h"

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "analysis/follow/new_traces.h"

namespace truepeak {

void AddFollowOptions(CLI::App& command, FollowOptions& options) {
  AddValue(command, "RUN", options.run, "", "The job's run folder; it need not exist yet")
      ->required();
  command
      .add_option("--window", options.window,
                  "How long a peak counts as recent; for scrapers, more than their interval")
      ->capture_default_str()
      ->type_name("DURATION");
}

absl::StatusOr<uint64_t> ParseLength(const char* option, const std::string& text,
                                     const char* shortest) {
  absl::Duration length;
  absl::Duration least;
  if (absl::ParseDuration(text, &length) && absl::ParseDuration(shortest, &least) &&
      length >= least && length <= absl::Hours(24)) {
    return absl::ToInt64Nanoseconds(length);
  }
  return absl::InvalidArgumentError(absl::StrCat(option, " '", text, "' is not a duration from ",
                                                 shortest, " to 24h, such as 30s or 5m"));
}

absl::StatusOr<uint64_t> WindowOf(const FollowOptions& options) {
  RETURN_IF_ERROR(CheckFollowable(options.run));
  return ParseLength("--window", options.window, "1s");
}

}  // namespace truepeak

#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "analysis/gate/profile.h"

namespace truepeak::gate {

// A baseline's first key, whose value is the file's version. Old versions must stay readable.
inline constexpr char kBaselineKey[] = "truepeak_baseline";
inline constexpr int64_t kBaselineVersion = 1;

// Fails unless the two runs are of the same job, so that their differences are only noise.
absl::Status CheckAlike(const Profile& one, const Profile& other);

// Merges one or more runs into a baseline. Each figure takes its highest value in any run, and that
// run's largest source lines. Its noise is the highest value less the lowest.
Profile MakeBaseline(std::span<const Profile> runs);

// The size below which a baseline leaves out a source line of `figure`, judged by `highest_bytes`.
int64_t LeastListedBytes(const Figure& figure);
// The same for its layers.
int64_t LeastListedLayerBytes(const Figure& figure);

// Copies to `baseline` the tolerances and comments that the user added to the `earlier` file.
void KeepEdits(const Profile& earlier, Profile& baseline);

// JSON in ASCII. The same figures always give the same text.
std::string BaselineText(const Profile& baseline);

absl::StatusOr<Profile> ReadBaseline(const std::filesystem::path& path);

}  // namespace truepeak::gate

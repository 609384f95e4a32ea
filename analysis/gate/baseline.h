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

// Each figure's highest over the runs, with its noise and largest lines. `runs` may not be empty.
Profile MakeBaseline(std::span<const Profile> runs);

// A baseline lists only the lines of `figure` that at some moment hold at least this much.
int64_t LeastListedBytes(const Figure& figure);

// Copies to `baseline` the tolerances and comments that the user added to the `earlier` file.
void KeepEdits(const Profile& earlier, Profile& baseline);

// JSON in ASCII. The same figures always give the same text.
std::string BaselineText(const Profile& baseline);

// An error names the file, and the place in it.
absl::StatusOr<Profile> ReadBaseline(const std::filesystem::path& path);

}  // namespace truepeak::gate

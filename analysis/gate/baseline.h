#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "analysis/gate/profile.h"

namespace truepeak::gate {

// The key that a baseline file starts with, and the latest value. Every earlier one must be read.
inline constexpr char kBaselineKey[] = "truepeak_baseline";
inline constexpr int64_t kBaselineVersion = 1;

// An error if two runs are not of the same job, and so cannot tell its noise.
absl::Status CheckAlike(const Profile& one, const Profile& other);

// The highest of each figure, with its spread and its largest lines. There must be a run.
Profile MakeBaseline(std::span<const Profile> runs);

// A baseline leaves out the lines that never hold as much as this.
int64_t LeastListedBytes(const Figure& figure);

// Takes over the tolerances and comments that were added by hand.
void KeepEdits(const Profile& earlier, Profile& baseline);

// JSON in ASCII. The same figures always give the same text.
std::string BaselineText(const Profile& baseline);

// An error names the file, and the place in it.
absl::StatusOr<Profile> ReadBaseline(const std::filesystem::path& path);

}  // namespace truepeak::gate

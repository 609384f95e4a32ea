#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "tools/launcher/job.h"

namespace truepeak {

struct OutputFolder {
  std::filesystem::path path;
  bool created = false;
};

// Takes `wanted` for this job, or if it is empty the first free one of truepeak-run,
// truepeak-run-2 and so on. A folder must be new, empty or the same job's, and is proved writable.
// The ranks of a job may call this at the same time.
absl::StatusOr<OutputFolder> ClaimOutputFolder(const std::filesystem::path& wanted, const Job& job);

// Undoes the claim of a command that could not be started.
void Abandon(const OutputFolder& folder, const Job& job);

}  // namespace truepeak

#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "tools/io/environment.h"

namespace truepeak {

// Finds libtruepeak.so by its place relative to this executable.
absl::StatusOr<std::filesystem::path> FindRecorder();

// The loader's variables that preload `library` ahead of whatever is preloaded already.
Variables PreloadVariables(const std::filesystem::path& library);

}  // namespace truepeak

#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

#include "absl/status/statusor.h"

namespace truepeak::gate {

// Reads a baseline's file as JSON, which may have comments. The error does not name the file.
absl::StatusOr<nlohmann::json> ReadJsonFile(const std::filesystem::path& path);

}  // namespace truepeak::gate

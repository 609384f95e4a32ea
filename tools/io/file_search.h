#pragma once

#include <filesystem>
#include <string>
#include <vector>

// These searches treat an unreadable file or folder as empty.
namespace truepeak {

// The entries of `folder` whose names start with `prefix`, sorted.
std::vector<std::filesystem::path> FilesIn(const std::filesystem::path& folder,
                                           std::string_view prefix = "");

bool FileContains(const std::filesystem::path& path, std::string_view text);

}  // namespace truepeak

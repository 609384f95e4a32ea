#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/doctor/interpreter.h"

// Searches in which a file or folder that cannot be read is simply not found.
namespace truepeak::doctor {

// The entries whose names start with `prefix`, sorted.
std::vector<std::filesystem::path> FilesIn(const std::filesystem::path& folder,
                                           std::string_view prefix);

// PACKAGE/*/SUBFOLDER/PREFIX*, in each folder of a namespace package.
std::vector<std::filesystem::path> FilesInPackage(const Interpreter& interpreter,
                                                  const std::string& package,
                                                  const std::string& subfolder,
                                                  std::string_view prefix);

bool FileContains(const std::filesystem::path& path, std::string_view text);

}  // namespace truepeak::doctor

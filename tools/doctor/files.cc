#include "tools/doctor/files.h"

#include <algorithm>
#include <fstream>

namespace truepeak::doctor {

namespace fs = std::filesystem;

std::vector<fs::path> FilesIn(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != end(entry); entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) files.push_back(entry->path());
  }
  std::ranges::sort(files);
  return files;
}

std::vector<fs::path> FilesInPackage(const Interpreter& interpreter, const std::string& package,
                                     const std::string& subfolder, std::string_view prefix) {
  std::vector<fs::path> files;
  for (auto [entry, last] = interpreter.packages.equal_range(package); entry != last; ++entry) {
    for (const fs::path& part : FilesIn(entry->second.folder, "")) {
      std::ranges::copy(FilesIn(part / subfolder, prefix), std::back_inserter(files));
    }
  }
  return files;
}

bool FileContains(const fs::path& path, std::string_view text) {
  if (std::error_code error; !fs::is_regular_file(path, error)) return false;
  std::ifstream file(path, std::ios::binary);
  // What is sought has no NUL in it, so it lies within one such piece.
  for (std::string piece; std::getline(file, piece, '\0');) {
    if (piece.find(text) != std::string::npos) return true;
  }
  return false;
}

}  // namespace truepeak::doctor

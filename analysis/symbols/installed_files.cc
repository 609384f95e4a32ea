#include "analysis/symbols/installed_files.h"

#include <fstream>

namespace truepeak {
namespace {

namespace fs = std::filesystem;

absl::flat_hash_set<std::string> FilesInstalledIn(const fs::path& folder) {
  // No folder of packages is this large. A cluster's scratch folder may be, and is slow to list.
  constexpr int kMostEntries = 10'000;
  absl::flat_hash_set<std::string> files;
  std::error_code error;
  fs::directory_iterator entry(folder, error);
  for (int count = 0; !error && entry != fs::directory_iterator() && count < kMostEntries;
       entry.increment(error), ++count) {
    if (entry->path().extension() != ".dist-info") continue;
    const fs::path record = entry->path() / "RECORD";
    if (std::error_code ignored; !fs::is_regular_file(record, ignored)) continue;
    std::ifstream lines(record);
    // Each line is PATH,HASH,SIZE.
    for (std::string line; std::getline(lines, line);) files.insert(line.substr(0, line.find(',')));
  }
  return files;
}

}  // namespace

bool InstalledFiles::Contains(const std::string& path) {
  const fs::path file = fs::path(path).lexically_normal();
  if (std::error_code ignored; !fs::is_regular_file(file, ignored)) return false;
  for (fs::path folder = file; folder.has_relative_path();) {
    folder = folder.parent_path();
    const auto [entry, is_new] = listed_.try_emplace(folder);
    if (is_new) entry->second = FilesInstalledIn(folder);
    if (entry->second.contains(file.lexically_relative(folder).string())) return true;
  }
  return false;
}

}  // namespace truepeak

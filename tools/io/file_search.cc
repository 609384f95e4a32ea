#include "tools/io/file_search.h"

#include <algorithm>
#include <fstream>

namespace truepeak {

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

bool FileContains(const fs::path& path, std::string_view text) {
  if (std::error_code error; !fs::is_regular_file(path, error)) return false;
  std::ifstream file(path, std::ios::binary);
  // Reading up to each NUL byte cannot split a match, since `text` contains no NUL.
  for (std::string piece; std::getline(file, piece, '\0');) {
    if (piece.find(text) != std::string::npos) return true;
  }
  return false;
}

}  // namespace truepeak

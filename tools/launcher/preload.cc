#include "tools/launcher/preload.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace truepeak {
namespace {

namespace fs = std::filesystem;

constexpr char kLibraryName[] = "libtruepeak.so";

}  // namespace

absl::StatusOr<fs::path> FindRecorder() {
  std::error_code error;
  const fs::path self = fs::read_symlink("/proc/self/exe", error);
  fs::path library = self.parent_path().parent_path() / "lib" / kLibraryName;
  if (!fs::is_regular_file(library, error)) {
    return absl::NotFoundError(absl::StrCat(
        library.string(), " is missing. Keep the bin and lib folders of a build side by side"));
  }
  if (library.string().find(':') != std::string::npos) {
    return absl::InvalidArgumentError(absl::StrCat(
        library.string(), " cannot be preloaded, because its path has a colon. Move it"));
  }
  return library;
}

Variables PreloadVariables(const fs::path& library) {
  Variables variables;
  std::string& preload = variables["LD_PRELOAD"] = library;
  // LD_PRELOAD is split at spaces, so a path with a space must go through LD_LIBRARY_PATH.
  if (preload.find(' ') != std::string::npos) {
    preload = kLibraryName;
    const std::string others = Variable("LD_LIBRARY_PATH");
    variables["LD_LIBRARY_PATH"] =
        absl::StrCat(library.parent_path().string(), others.empty() ? "" : ":", others);
  }
  const std::vector<std::string> others =
      absl::StrSplit(Variable("LD_PRELOAD"), absl::ByAnyChar(": "), absl::SkipEmpty());
  for (const std::string& other : others) {
    if (fs::path(other).filename() != kLibraryName) absl::StrAppend(&preload, ":", other);
  }
  return variables;
}

}  // namespace truepeak

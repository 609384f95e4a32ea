#include "tools/output_files.h"

#include <fcntl.h>

#include <array>
#include <cstring>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/run_files.h"
#include "base/sys.h"
#include "proto/frame.h"

namespace truepeak {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite(const fs::path& path, int error) {
  return absl::UnavailableError(
      absl::StrCat("cannot write ", path.string(), ": ", std::strerror(error)));
}

// A link to a file is written through, not replaced.
fs::path Resolve(const fs::path& path) {
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(path, error);
  return error ? path : resolved;
}

// Files that wait beside their places. Until Commit, destroying it undoes all that it did.
// Its functions return 0 or an error number.
class Drafts {
 public:
  Drafts() = default;
  Drafts(const Drafts&) = delete;
  Drafts& operator=(const Drafts&) = delete;
  ~Drafts() {
    std::error_code ignored;
    for (auto path = made_.rbegin(); path != made_.rend(); ++path) fs::remove(*path, ignored);
  }

  int Add(const fs::path& place, std::string_view contents) {
    struct stat earlier {};
    const bool replaces = sys::Stat(place.c_str(), &earlier) == 0;
    if (replaces && S_ISDIR(earlier.st_mode)) return EISDIR;
    if (replaces && access(place.c_str(), W_OK) != 0) return errno;
    if (const int error = MakeFolder(place.parent_path()); error != 0) return error;

    // Not after the file's own name, by which TensorBoard would pick the draft up.
    const fs::path draft = place.parent_path() / absl::StrCat(".truepeak-", absl::Hex(random_()));
    const sys::Descriptor file(sys::Open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666));
    if (!file.ok()) return -file.get();
    made_.push_back(draft);
    moves_.emplace_back(draft, place);
    if (replaces) fchmod(file.get(), earlier.st_mode & ACCESSPERMS);
    if (const int result = sys::Write(file.get(), contents); result != 0) return -result;
    // A network file system may report a full disk only now.
    return fsync(file.get()) == 0 || errno == EINVAL ? 0 : errno;
  }

  absl::Status Commit() {
    for (const auto& [draft, place] : moves_) {
      if (rename(draft.c_str(), place.c_str()) != 0) return CannotWrite(place, errno);
    }
    made_.clear();
    return absl::OkStatus();
  }

 private:
  int MakeFolder(const fs::path& folder) {
    if (folder.empty() || sys::Exists(folder.c_str())) return 0;
    if (const int error = MakeFolder(folder.parent_path()); error != 0) return error;
    if (mkdir(folder.c_str(), 0777) != 0) return errno == EEXIST ? 0 : errno;
    made_.push_back(folder);
    return 0;
  }

  std::random_device random_;
  std::vector<fs::path> made_;
  std::vector<std::pair<fs::path, fs::path>> moves_;
};

// `descriptor` may be a negated error number.
absl::Status WriteTo(int descriptor, const OutputFile& output) {
  const int result = descriptor >= 0 ? sys::Write(descriptor, output.contents) : descriptor;
  return result == 0 ? absl::OkStatus() : CannotWrite(output.path, -result);
}

}  // namespace

absl::Status CheckNotOfARun(const fs::path& path) {
  std::array<char, kFrameMagic.size()> start{};
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored) && sys::ReadFile(path.c_str(), start) == kFrameMagic) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot write ", path.string(), ": it is a run's file"));
  }
  if (HasNameOfARunFile(path) || HasNameOfARunFile(Resolve(path))) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot write ", path.string(),
                     ": .trace, .buffers and .symbols are a run's files. Use another name"));
  }
  return absl::OkStatus();
}

bool IsStandardStream(const fs::path& path) {
  return path == "/dev/stdout" || path == "/dev/stderr";
}

absl::Status WriteFiles(std::span<const OutputFile> files) {
  if (files.size() == 1) {
    const OutputFile& file = files.front();
    // These may lead to a job's log, which must not be replaced.
    if (IsStandardStream(file.path)) {
      return WriteTo(file.path == "/dev/stdout" ? STDOUT_FILENO : STDERR_FILENO, file);
    }
    // Nor must a pipe or a device.
    if (std::error_code ignored; fs::is_other(file.path, ignored)) {
      return WriteTo(sys::Descriptor(sys::Open(file.path.c_str(), O_WRONLY)).get(), file);
    }
  }
  const sys::SignalBlock no_signals;
  Drafts drafts;
  for (const OutputFile& file : files) {
    if (absl::Status status = CheckNotOfARun(file.path); !status.ok()) return status;
    const int error =
        file.path.has_filename() ? drafts.Add(Resolve(file.path), file.contents) : EISDIR;
    if (error != 0) return CannotWrite(file.path, error);
  }
  return drafts.Commit();
}

}  // namespace truepeak

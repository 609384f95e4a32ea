#include "tools/launcher/output_folder.h"

#include <fcntl.h>

#include <chrono>
#include <cstring>
#include <thread>

#include "absl/strings/str_cat.h"
#include "analysis/read/run_files.h"
#include "base/sys.h"

namespace truepeak {
namespace {

namespace fs = std::filesystem;

fs::path RankMarkerFile(const fs::path& folder, const Job& job) {
  return folder / ("." + job.rank_marker);
}

absl::Status Unwritable(const fs::path& folder, const std::string& cause) {
  return absl::PermissionDeniedError(
      absl::StrCat("cannot write to the output folder ", folder.string(), ": ", cause));
}

absl::Status Used(const fs::path& folder, const char* contents) {
  return absl::AlreadyExistsError(
      absl::StrCat("the output folder ", folder.string(), " already holds ", contents,
                   ". Name another with -o, or give the commands of one job the same --run-id"));
}

// A full disk does not stop the job from running: the recorder reports what it cannot write.
bool IsLackOfRoom(int error) { return error == ENOSPC || error == EDQUOT || error == EFBIG; }

// Returns 0 or an errno, which is EEXIST if the file is there already.
int CreateNew(const fs::path& path, const std::string& contents) {
  const sys::SignalBlock no_signals;
  const sys::Descriptor file(sys::Open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666));
  if (!file.ok()) return -file.get();
  const int error = -sys::Write(file.get(), contents);
  if (error != 0 && !IsLackOfRoom(error)) sys::Unlink(path.c_str());
  return error;
}

bool BelongsTo(const fs::path& folder, const Job& job) {
  std::string buffer(job.id.size() + 2, '\0');
  std::string_view id;
  // Another rank may have created the file and not yet written it.
  for (int attempt = 0; job.shared && attempt < 200; ++attempt) {
    id = sys::ReadFile((folder / kRunIdFile).c_str(), buffer);
    if (!id.empty()) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  // The file stays empty if there was no room for the id.
  const bool is_blank =
      job.shared && id.empty() && access((folder / kRunIdFile).c_str(), R_OK) == 0;
  return is_blank || id == job.id + "\n";
}

absl::StatusOr<OutputFolder> Claim(const fs::path& path, const Job& job) {
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_directory(path, error)) {
    return absl::AlreadyExistsError(Unwritable(path, "it is a file").message());
  }
  OutputFolder folder{path, fs::create_directories(path, error)};
  if (IsLackOfRoom(error.value())) {
    const sys::SignalBlock no_signals;
    sys::Write(STDERR_FILENO,
               absl::StrCat("truepeak: ", Unwritable(path, error.message()).message(), "\n"));
    return folder;
  }
  const bool empty = !error && fs::is_empty(path, error);
  if (error) return Unwritable(path, error.message());
  if (!empty && !sys::Exists((path / kRunIdFile).c_str())) return Used(path, "other files");

  int result = CreateNew(path / kRunIdFile, job.id + "\n");
  if (result == EEXIST) {
    if (!BelongsTo(path, job)) return Used(path, "another run");
    result = access(path.c_str(), W_OK | X_OK) == 0 ? 0 : errno;
  }
  if (result == 0 && !job.rank_marker.empty()) result = CreateNew(RankMarkerFile(path, job), "");
  if (result == EEXIST) return Used(path, "a run of this rank");
  if (result != 0 && !IsLackOfRoom(result)) return Unwritable(path, std::strerror(result));
  return folder;
}

}  // namespace

absl::StatusOr<OutputFolder> ClaimOutputFolder(const fs::path& wanted, const Job& job) {
  if (!wanted.empty()) return Claim(wanted, job);
  for (int number = 1;; ++number) {
    const fs::path path = number == 1 ? "truepeak-run" : absl::StrCat("truepeak-run-", number);
    std::error_code ignored;
    // If an existing folder cannot be claimed, as when it is another user's, try the next name.
    const bool was_there = fs::exists(fs::symlink_status(path, ignored));
    absl::StatusOr<OutputFolder> folder = Claim(path, job);
    if (folder.ok() || !(was_there || absl::IsAlreadyExists(folder.status()))) return folder;
  }
}

void Abandon(const OutputFolder& folder, const Job& job) {
  std::error_code ignored;
  if (!job.rank_marker.empty()) fs::remove(RankMarkerFile(folder.path, job), ignored);
  if (job.shared) return;
  fs::remove(folder.path / kRunIdFile, ignored);
  if (folder.created) fs::remove(folder.path, ignored);
}

}  // namespace truepeak

#include "tools/io/atomic_file_set.h"

#include <fcntl.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/sys.h"

namespace truepeak {
namespace {

namespace fs = std::filesystem;

std::atomic<const AtomicFileSet*> current_set = nullptr;

mode_t ModeOfANewFile() {
  const mode_t mask = umask(077);
  umask(mask);
  return 0666 & ~mask;
}

absl::Status NameIsTaken(const fs::path& path) {
  return absl::UnavailableError(absl::StrCat("cannot write ", path.string(),
                                             ": there is one of that name; give -o a new folder"));
}

// Rename and RenameUnlessTaken return 0 or an errno.
int Rename(const fs::path& from, const fs::path& to) {
  return std::rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
}

int RenameUnlessTaken(const fs::path& from, const fs::path& to) {
  if (link(from.c_str(), to.c_str()) == 0) {
    sys::Unlink(from.c_str());
    return 0;
  }
  // Object stores and FAT have no hard links, so there the check and the rename are two steps.
  return errno == EEXIST || sys::Exists(to.c_str()) ? EEXIST : Rename(from, to);
}

}  // namespace

absl::Status CannotWrite(const fs::path& path, int error) {
  return absl::UnavailableError(
      absl::StrCat("cannot write ", path.string(), ": ", std::strerror(error)));
}

fs::path FollowLinks(const fs::path& path) {
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(path, error);
  return error ? path : resolved;
}

AtomicFileSet::AtomicFileSet(IfExists if_exists) : if_exists_(if_exists) {
  current_set = this;
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    // A signal that is ignored, as SIGHUP is under nohup, has to stay ignored.
    struct sigaction before {};
    if (sigaction(signal, nullptr, &before) != 0 || before.sa_handler != SIG_DFL) continue;
    caught_signals_.push_back(signal);
    std::signal(signal, &UndoAndDie);
  }
}

AtomicFileSet::~AtomicFileSet() {
  Undo();
  for (const int signal : caught_signals_) std::signal(signal, SIG_DFL);
  current_set = nullptr;
}

void AtomicFileSet::UndoAndDie(int signal) {
  current_set.load()->Undo();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void AtomicFileSet::Undo() const {
  for (auto path = made_.rbegin(); path != made_.rend(); ++path) {
    if (unlink(path->c_str()) != 0) rmdir(path->c_str());
  }
}

absl::Status AtomicFileSet::Add(const fs::path& path, std::string_view contents) {
  return AddInParts(path, [&](const Append& append) { return append(contents); });
}

absl::Status AtomicFileSet::AddInParts(const fs::path& path,
                                       const std::function<absl::Status(const Append&)>& write) {
  if (!path.has_filename()) return CannotWrite(path, EISDIR);
  if (if_exists_ == kRefuse && sys::Exists(path.c_str())) return NameIsTaken(path);
  const sys::Descriptor file(Create(if_exists_ == kReplace ? FollowLinks(path) : path));
  if (!file.ok()) return CannotWrite(path, -file.get());
  absl::Status status = write([&](std::string_view part) {
    const sys::SignalBlock no_signals;
    const int result = sys::Write(file.get(), part);
    return result == 0 ? absl::OkStatus() : CannotWrite(path, -result);
  });
  // A network file system may report a full disk or quota only at fsync.
  if (status.ok() && fsync(file.get()) != 0 && errno != EINVAL && errno != ENOSYS) {
    return CannotWrite(path, errno);
  }
  return status;
}

absl::Status AtomicFileSet::Commit() {
  const sys::SignalBlock no_signals;
  for (auto move = moves_.begin(); move != moves_.end(); ++move) {
    chmod(move->temporary.c_str(), move->mode);
    const int error =
        (if_exists_ == kReplace ? Rename : RenameUnlessTaken)(move->temporary, move->target);
    if (error == 0) continue;
    // With kRefuse, let Undo remove the files already moved, so that no partial run is left.
    for (auto done = moves_.begin(); if_exists_ == kRefuse && done != move; ++done) {
      made_.push_back(done->target);
    }
    return error == EEXIST ? NameIsTaken(move->target) : CannotWrite(move->target, error);
  }
  made_.clear();
  moves_.clear();
  return absl::OkStatus();
}

int AtomicFileSet::MakeFolder(const fs::path& folder) {
  if (folder.empty() || sys::Exists(folder.c_str())) return 0;
  if (const int result = MakeFolder(folder.parent_path()); result != 0) return result;
  if (mkdir(folder.c_str(), 0777) != 0) return errno == EEXIST ? 0 : -errno;
  made_.push_back(folder);
  return 0;
}

int AtomicFileSet::Create(const fs::path& target) {
  const sys::SignalBlock no_signals;
  struct stat earlier {};
  const bool replaces = sys::Stat(target.c_str(), &earlier) == 0;
  if (replaces && S_ISDIR(earlier.st_mode)) return -EISDIR;
  if (replaces && access(target.c_str(), W_OK) != 0) return -errno;
  if (const int result = MakeFolder(target.parent_path()); result != 0) return result;

  // The name must not contain the target's: TensorBoard reads any file with "tfevents" in its name.
  const fs::path temporary =
      target.parent_path() / absl::StrCat(".truepeak-", absl::Hex(random_()), absl::Hex(random_()));
  const int fd = sys::Open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (fd < 0) return fd;
  made_.push_back(temporary);
  moves_.push_back(
      {temporary, target, replaces ? earlier.st_mode & ACCESSPERMS : ModeOfANewFile()});
  return fd;
}

}  // namespace truepeak

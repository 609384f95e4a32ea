#include "interpose/runtime/kept_file.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/sys.h"

namespace truepeak {
namespace {

// Moves a descriptor to a high number: programs and shells count on the low ones being free.
int MoveOutOfTheWay(int fd) {
  rlimit limit{};
  sys::Call(SYS_getrlimit, RLIMIT_NOFILE, &limit);
  const rlim_t lowest = std::min<rlim_t>(limit.rlim_cur, 1024) * 7 / 8;
  const int moved = sys::Call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, lowest);
  if (moved < 0) return fd;
  sys::Close(fd);
  return moved;
}

}  // namespace

int KeptFile::Open(const char* path, int flags, int creation_flags, mode_t mode) {
  const int fd = sys::Open(path, flags | creation_flags, mode);
  if (fd < 0) return fd;
  struct stat status {};
  sys::Stat(fd, &status);
  path_.Clear() << path;
  flags_ = flags;
  owner_ = sys::Pid();
  device_ = status.st_dev;
  inode_ = status.st_ino;
  fd_ = MoveOutOfTheWay(fd);
  return 0;
}

int KeptFile::Get() {
  if (owner_ == 0) return -ENOENT;
  int kept = fd_.load();
  if (bool deleted = false; IsThisFile(kept, &deleted)) return deleted ? -ENOENT : kept;

  int fd = sys::Open(path_.c_str(), flags_);
  if (fd < 0) return fd;
  if (!IsThisFile(fd)) {
    sys::Close(fd);
    return -ESTALE;
  }
  fd = MoveOutOfTheWay(fd);
  // A vfork child shares this object but not the descriptors, so it must not store its new one.
  if (sys::Pid() != owner_ || fd_.compare_exchange_strong(kept, fd) || kept == fd) return fd;
  sys::Close(fd);
  return kept;
}

void KeptFile::Close() {
  if (owner_ != 0 && IsThisFile(fd_)) sys::Close(fd_);
  owner_ = 0;
}

bool KeptFile::IsThisFile(int fd, bool* deleted) const {
  struct stat status;
  if (sys::Stat(fd, &status) < 0) return false;
  if (deleted != nullptr) *deleted = status.st_nlink == 0;
  return status.st_dev == device_ && status.st_ino == inode_;
}

}  // namespace truepeak

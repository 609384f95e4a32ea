#pragma once

#include <sys/types.h>

#include <atomic>

#include "base/fixed_string.h"

namespace truepeak {

// A file that stays usable though the program may close any descriptor, or put a file of its own
// in its place. The descriptor is kept at a high number, checked before each use, and opened again
// by path when it is no longer ours. Get may be called from several threads at once.
class KeptFile {
 public:
  // Opens `path`, with `creation_flags` added this once. Returns 0 or a negative error number.
  int Open(const char* path, int flags, int creation_flags = 0, mode_t mode = 0);

  // A descriptor that the caller must not close, or a negative error number.
  int Get();

  void Close();

  const char* path() const { return path_.c_str(); }

 private:
  bool IsThisFile(int fd, bool* deleted = nullptr) const;

  Path path_;
  int flags_ = 0;
  pid_t owner_ = 0;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  // Meaningful only while `owner_` is set.
  std::atomic<int> fd_ = 0;
};

}  // namespace truepeak

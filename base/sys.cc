#include "base/sys.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <ctime>

namespace truepeak::sys {
namespace {

// EFBIG and EPIPE come with a signal that would kill the program once unblocked. Discards it.
int WithoutSignal(int result) {
  if (result != -EFBIG && result != -EPIPE) return result;
  const uint64_t set = uint64_t{1} << ((result == -EFBIG ? SIGXFSZ : SIGPIPE) - 1);
  const timespec no_wait{};
  Call(SYS_rt_sigtimedwait, &set, nullptr, &no_wait, sizeof set);
  return result;
}

void* Map(size_t size, int flags, int fd, uint64_t offset) {
  const int64_t address = Call(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE, flags, fd, offset);
  return address < 0 ? nullptr : reinterpret_cast<void*>(address);
}

}  // namespace

int Open(const char* path, int flags, mode_t mode) {
  return Call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, mode);
}

bool ReadAt(int fd, void* data, size_t size, uint64_t offset) {
  for (size_t done = 0; done < size;) {
    const int64_t count =
        Call(SYS_pread64, fd, static_cast<char*>(data) + done, size - done, offset + done);
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

std::string_view ReadFile(const char* path, std::span<char> buffer) {
  const Descriptor file(Open(path, O_RDONLY));
  if (!file.ok()) return {};
  const int64_t count = Call(SYS_read, file.get(), buffer.data(), buffer.size());
  return {buffer.data(), static_cast<size_t>(std::max<int64_t>(count, 0))};
}

int Write(int fd, std::string_view data) {
  // A short write reports no error; the next write does.
  while (!data.empty()) {
    const int64_t count = Call(SYS_write, fd, data.data(), data.size());
    if (count <= 0) return count == 0 ? -EIO : WithoutSignal(count);
    data.remove_prefix(count);
  }
  return 0;
}

int Reserve(int fd, uint64_t offset, uint64_t size) {
  const int result = Call(SYS_fallocate, fd, 0, offset, size);
  if (result != -EOPNOTSUPP && result != -ENOSYS) return WithoutSignal(result);
  static constexpr char kZeros[4096] = {};
  for (uint64_t done = 0; done < size;) {
    const int64_t count =
        Call(SYS_pwrite64, fd, kZeros, std::min(sizeof kZeros, size - done), offset + done);
    if (count <= 0) return count == 0 ? -EIO : WithoutSignal(count);
    done += count;
  }
  return 0;
}

void* MapMemory(size_t size) { return Map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

void* MapFile(int fd, uint64_t offset, size_t size) { return Map(size, MAP_SHARED, fd, offset); }

std::string_view ErrorText(int error) {
  static constexpr struct {
    int error;
    std::string_view text;
  } kTexts[] = {
      {EACCES, "Permission denied"},         {EDQUOT, "Disk quota exceeded"},
      {EFBIG, "File size limit exceeded"},   {EMFILE, "Too many open files"},
      {ENAMETOOLONG, "File name too long"},  {ENFILE, "Too many open files in system"},
      {ENOENT, "No such file or directory"}, {ENOMEM, "Out of memory"},
      {ENOSPC, "No space left on device"},   {ENOTDIR, "Not a directory"},
      {EPERM, "Operation not permitted"},    {EROFS, "Read-only file system"},
      {ESTALE, "Stale file handle"},
  };
  for (const auto& entry : kTexts) {
    if (entry.error == error) return entry.text;
  }
  return "Input/output error";
}

}  // namespace truepeak::sys

#pragma once

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <span>
#include <string_view>

// System calls for code inside the traced program. Unlike libc's wrappers, they preserve errno, are
// not cancellation points, and pass through no hook. A failure returns a negative error number.
namespace truepeak::sys {

template <typename... Args>
int64_t Call(int number, Args... args) {
  const int saved_errno = errno;
  // Pointers and narrow integers alike must fill their registers.
  int64_t result = syscall(number, (int64_t)args...);
  if (result == -1) result = -errno;
  errno = saved_errno;
  return result;
}

// Descriptors are always close-on-exec.
int Open(const char* path, int flags, mode_t mode = 0);
inline void Close(int fd) { Call(SYS_close, fd); }
inline bool Exists(const char* path) { return Call(SYS_access, path, F_OK) == 0; }
inline void Unlink(const char* path) { Call(SYS_unlink, path); }
inline int Stat(int fd, struct stat* status) { return Call(SYS_fstat, fd, status); }
inline int Stat(const char* path, struct stat* status) { return Call(SYS_stat, path, status); }
inline pid_t Pid() { return Call(SYS_getpid); }

inline uint64_t ModifiedNs(const struct stat& status) {
  return status.st_mtim.tv_sec * uint64_t{1'000'000'000} + status.st_mtim.tv_nsec;
}

// Sleeps for a moment, so that another thread can finish something short, whatever its priority.
inline void Pause() {
  const timespec pause{.tv_sec = 0, .tv_nsec = 20'000};
  Call(SYS_nanosleep, &pause, nullptr);
}

// Whether the 8 bytes at `address` can be read without a fault. The kernel reads the signal mask
// before it rejects this invalid operation, so the error number tells.
inline bool IsReadable(auto address) {
  return Call(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t)) == -EINVAL;
}

bool ReadAt(int fd, void* data, size_t size, uint64_t offset);

// As much of a file as fits in `buffer`; empty if it cannot be read.
std::string_view ReadFile(const char* path, std::span<char> buffer);

// Writes all of `data` in one call if it can, so appends do not interleave. Needs a SignalBlock.
int Write(int fd, std::string_view data);

// Takes disk space for a range of a file. Call it under a SignalBlock.
int Reserve(int fd, uint64_t offset, uint64_t size);

// Zeroed private memory, or a shared view of a file. Null on failure.
void* MapMemory(size_t size);
void* MapFile(int fd, uint64_t offset, size_t size);

// Like strerror, which may allocate, but only for the errors that the recorder expects.
std::string_view ErrorText(int error);

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (ok()) Close(fd_);
  }

  bool ok() const { return fd_ >= 0; }
  int get() const { return fd_; }

 private:
  int fd_;
};

class SignalBlock {
 public:
  SignalBlock() {
    const uint64_t all = ~uint64_t{0};
    Call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &previous_, sizeof all);
  }
  SignalBlock(const SignalBlock&) = delete;
  SignalBlock& operator=(const SignalBlock&) = delete;
  ~SignalBlock() { Call(SYS_rt_sigprocmask, SIG_SETMASK, &previous_, nullptr, sizeof previous_); }

 private:
  uint64_t previous_ = 0;
};

}  // namespace truepeak::sys

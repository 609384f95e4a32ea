// An LD_PRELOAD library under which the files in one folder fail the calls that a test chooses:
//
//   FAULTY_FOLDER  The folder, which need not exist yet.
//   FAULTS         A file, read anew at each call, with lines such as "fallocate 122": a call and
//                  its error number. `create` is an open with O_CREAT, and `mmap` a shared mapping.
//
// It catches the calls that go through syscall(), and flock() and mkdir().

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int FaultAtPath(const char* call, const char* path) {
  const char* folder = getenv("FAULTY_FOLDER");
  if (strncmp(path, folder, strlen(folder)) != 0) return 0;
  char faults[256] = "";
  const int fd = open(getenv("FAULTS"), O_RDONLY);
  const char* line = read(fd, faults, sizeof faults - 1) > 0 ? strstr(faults, call) : NULL;
  close(fd);
  return line != NULL ? atoi(line + strlen(call)) : 0;
}

static int FaultAtDescriptor(const char* call, long fd) {
  char link[32];
  char path[512] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%ld", fd);
  return readlink(link, path, sizeof path - 1) > 0 ? FaultAtPath(call, path) : 0;
}

static int FaultOf(long number, const long* words) {
  switch (number) {
    case SYS_fallocate:
      return FaultAtDescriptor("fallocate", words[0]);
    case SYS_flock:
      return FaultAtDescriptor("flock", words[0]);
    case SYS_write:
    case SYS_pwrite64:
      return FaultAtDescriptor("write", words[0]);
    case SYS_mmap:
      return (words[3] & MAP_SHARED) != 0 ? FaultAtDescriptor("mmap", words[4]) : 0;
    case SYS_mkdir:
      return FaultAtPath("mkdir", (const char*)words[0]);
    case SYS_openat:
      return (words[2] & O_CREAT) != 0 ? FaultAtPath("create", (const char*)words[1]) : 0;
    default:
      return 0;
  }
}

long syscall(long number, ...) {
  static long (*next)(long, ...);
  if (next == NULL) next = dlsym(RTLD_NEXT, "syscall");
  long words[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; ++i) words[i] = va_arg(arguments, long);
  va_end(arguments);
  const int fault = FaultOf(number, words);
  if (fault == 0) return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  errno = fault;
  return -1;
}

int flock(int fd, int operation) { return syscall(SYS_flock, (long)fd, (long)operation); }

int mkdir(const char* path, mode_t mode) { return syscall(SYS_mkdir, path, (long)mode); }

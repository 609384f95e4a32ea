// An LD_PRELOAD library under which every disk has 100 GiB, of which as many bytes are free as the
// file that FILLING_DISK names is long. Of its million inodes, FREE_INODES are free. It catches the
// calls that go through syscall().

#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...) {
  static long (*next)(long, ...);
  if (next == NULL) next = dlsym(RTLD_NEXT, "syscall");
  long words[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; ++i) words[i] = va_arg(arguments, long);
  va_end(arguments);
  const long result = next(number, words[0], words[1], words[2], words[3], words[4], words[5]);

  struct stat file;
  if (result == 0 && (number == SYS_statfs || number == SYS_fstatfs) &&
      stat(getenv("FILLING_DISK"), &file) == 0) {
    struct statfs* disk = (struct statfs*)words[1];
    disk->f_bsize = disk->f_frsize = 4096;
    disk->f_blocks = (100L << 30) / 4096;
    disk->f_bavail = disk->f_bfree = file.st_size / 4096;
    const char* free_inodes = getenv("FREE_INODES");
    disk->f_files = 1000000;
    disk->f_ffree = free_inodes != NULL ? strtoul(free_inodes, NULL, 10) : disk->f_files;
  }
  return result;
}

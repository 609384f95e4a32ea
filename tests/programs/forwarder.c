// Somebody else's LD_PRELOAD library. It prints its NAME for each chdir and for each malloc of one
// particular size, and passes the call on by dlsym(RTLD_NEXT).

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

enum { kWatchedBytes = 54321 };

static void Announce(void) {
  static const char kLine[] = NAME "\n";
  if (write(STDOUT_FILENO, kLine, sizeof kLine - 1) < 0) abort();
}

int chdir(const char* path) {
  int (*next)(const char*) = dlsym(RTLD_NEXT, "chdir");
  if (next == chdir) abort();
  Announce();
  return next(path);
}

void* malloc(size_t size) {
  static void* (*next)(size_t);
  if (next == NULL) next = dlsym(RTLD_NEXT, "malloc");
  if (size == kWatchedBytes) Announce();
  return next(size);
}

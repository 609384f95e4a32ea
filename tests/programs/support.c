#include "support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { kLineBytes = 1024, kFailureCode = 99 };

void Say(const char* format, ...) {
  char line[kLineBytes];
  va_list arguments;
  va_start(arguments, format);
  const int size = vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  REQUIRE(size >= 0 && size < kLineBytes);
  line[size] = '\n';
  REQUIRE(write(STDOUT_FILENO, line, size + 1) == size + 1);
}

void Die(const char* what) {
  dprintf(STDERR_FILENO, "test program failed: %s (errno %d)\n", what, errno);
  _exit(kFailureCode);
}

// Kills a child at each system call of the recorder's start in turn: the first child at the first
// call, the second at the second, and so on until one survives. Prints how many were killed.
//
//   killed_at_start fork|exec|spawn|unreaped
//
// The recorder makes its calls through syscall(), and this program's own comes before libc's.

#include <dlfcn.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static const char kVariable[] = "KILLED_AT_CALL";
static pid_t parent;
static int fatal_call_after_fork;

static int FatalCall(void) {
  if (parent != 0) return getpid() != parent ? fatal_call_after_fork : 0;
  const char* number = getenv(kVariable);
  return number != NULL ? atoi(number) : 0;
}

long syscall(long number, ...) {
  static long (*next)(long, ...);
  static int calls;
  if (next == NULL) next = dlvsym(RTLD_NEXT, "syscall", "GLIBC_2.2.5");
  if (FatalCall() != 0 && ++calls == FatalCall()) raise(SIGKILL);
  long words[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; ++i) words[i] = va_arg(arguments, long);
  va_end(arguments);
  return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static bool Survives(char* program, const char* how, int fatal_call) {
  char number[16];
  snprintf(number, sizeof number, "%d", fatal_call);
  setenv(kVariable, number, 1);
  const bool execs = strcmp(how, "exec") == 0;
  fatal_call_after_fork = execs ? 0 : fatal_call;
  char* const argv[] = {program, NULL};
  int word[2];
  REQUIRE(pipe(word) == 0 && dup2(word[1], 9) == 9 && close(word[1]) == 0);
  pid_t child = 0;
  if (strcmp(how, "spawn") == 0) {
    REQUIRE(posix_spawn(&child, program, NULL, NULL, argv, environ) == 0);
  } else if ((child = fork()) == 0) {
    fatal_call_after_fork = 0;
    if (execs) execv(program, argv);
    _exit(write(9, "!", 1) != 1);
  }
  close(9);
  char sign = 0;
  const bool survived = read(word[0], &sign, 1) == 1;
  close(word[0]);
  // With SIGCHLD ignored, this only waits.
  waitpid(child, NULL, 0);
  return survived;
}

int main(int argc, char** argv) {
  parent = getpid();
  if (argc == 1) return write(9, "!", 1) != 1;
  if (strcmp(argv[1], "unreaped") == 0) signal(SIGCHLD, SIG_IGN);
  int killed = 0;
  while (!Survives(argv[0], argv[1], killed + 1)) ++killed;
  printf("%d\n", killed);
  return 0;
}

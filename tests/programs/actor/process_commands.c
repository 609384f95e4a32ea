// A new program is always the actor, with the block as its script. Where HOW is a function that
// searches PATH, the actor must be on it; where it takes an environment, that is left empty.

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actor/script.h"

enum { kMaxScriptBytes = 4096 };

typedef struct {
  char path[PATH_MAX];
  char script[kMaxScriptBytes];
} Program;

static char name[] = "actor";
static char* const kNoVariables[] = {NULL};

static bool Is(const char* how, const char* function) { return strcmp(how, function) == 0; }

static Program ReadProgram(Script* script) {
  Program program = {0};
  REQUIRE(readlink("/proc/self/exe", program.path, sizeof program.path - 1) > 0);
  char* end = program.script;
  for (Script block = Block(script); block.next < block.end;) {
    const char* word = Word(&block);
    REQUIRE(end - program.script + strlen(word) + 2 <= sizeof program.script);
    end = stpcpy(stpcpy(end, word), " ");
  }
  return program;
}

static pid_t ForkBy(const char* how) {
  if (Is(how, "fork")) return fork();
  if (Is(how, "_Fork")) return _Fork();
  REQUIRE(Is(how, "clone"));
  return syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, 0);
}

static void Child(Script* script) {
  const char* how = Word(script);
  const Script block = Block(script);
  const pid_t child = ForkBy(how);
  REQUIRE(child >= 0);
  if (child > 0) return;
  Run(block);
  exit(0);
}

static void Reap(Script* script UNUSED) {
  int status = 0;
  REQUIRE(wait(&status) > 0);
  if (WIFSIGNALED(status)) {
    Say("signal %d", WTERMSIG(status));
  } else if (status != 0) {
    Say("exit %d", WEXITSTATUS(status));
  }
}

static void Exec(Script* script) {
  const char* how = Word(script);
  Program program = ReadProgram(script);
  const char* path = program.path;
  char* const argv[] = {name, program.script, NULL};
  if (Is(how, "execl")) execl(path, name, program.script, NULL);
  if (Is(how, "execle")) execle(path, name, program.script, NULL, kNoVariables);
  if (Is(how, "execlp")) execlp(name, name, program.script, NULL);
  if (Is(how, "execv")) execv(path, argv);
  if (Is(how, "execve")) execve(path, argv, kNoVariables);
  if (Is(how, "execveat")) execveat(AT_FDCWD, path, argv, kNoVariables, 0);
  if (Is(how, "execvp")) execvp(name, argv);
  if (Is(how, "execvpe")) execvpe(name, argv, kNoVariables);
  if (Is(how, "fexecve")) fexecve(open(path, O_RDONLY | O_CLOEXEC), argv, kNoVariables);
  Die(how);
}

static void ExecFile(Script* script) {
  char* const argv[] = {name, NULL};
  Outcome(execv(Word(script), argv) == 0);
}

static pid_t VforkAndExec(const char* path, char* const* argv) {
  const pid_t child = vfork();
  if (child == 0) {
    execv(path, argv);
    _exit(127);
  }
  return child;
}

static void VforkFile(Script* script) {
  char* const argv[] = {name, NULL};
  REQUIRE(VforkAndExec(Word(script), argv) > 0);
}

static void Spawn(Script* script) {
  const char* how = Word(script);
  Program program = ReadProgram(script);
  char* const argv[] = {name, program.script, NULL};
  if (Is(how, "vfork")) {
    REQUIRE(VforkAndExec(program.path, argv) > 0);
  } else if (Is(how, "posix_spawn")) {
    REQUIRE(posix_spawn(NULL, program.path, NULL, NULL, argv, kNoVariables) == 0);
  } else {
    REQUIRE(Is(how, "posix_spawnp"));
    REQUIRE(posix_spawnp(NULL, name, NULL, NULL, argv, kNoVariables) == 0);
  }
}

static void Shell(Script* script) {
  const char* how = Word(script);
  const Program program = ReadProgram(script);
  char line[sizeof program + 8];
  snprintf(line, sizeof line, "'%s' '%s'", program.path, program.script);
  if (Is(how, "system")) {
    REQUIRE(system(line) == 0);
    return;
  }
  REQUIRE(Is(how, "popen"));
  FILE* input = popen(line, "w");
  REQUIRE(input != NULL && pclose(input) == 0);
}

static void Exit(Script* script) {
  const char* how = Word(script);
  const int code = Number(script);
  if (Is(how, "exit")) exit(code);
  if (Is(how, "_exit")) _exit(code);
  if (Is(how, "_Exit")) _Exit(code);
  if (Is(how, "quick_exit")) quick_exit(code);
  if (Is(how, "exit_group")) syscall(SYS_exit_group, code);
  Die(how);
}

static void SetLimit(int resource, rlim_t value) {
  REQUIRE(setrlimit(resource, &(struct rlimit){value, value}) == 0);
}

static void Raise(Script* script) {
  SetLimit(RLIMIT_CORE, 0);
  raise(Number(script));
}

static void Crash(Script* script) {
  SetLimit(RLIMIT_CORE, 0);
  *(volatile char*)*Slot(script) = 1;
}

static void LimitFileSize(Script* script) { SetLimit(RLIMIT_FSIZE, Number(script)); }
static void Chdir(Script* script) { Outcome(chdir(Word(script)) == 0); }
static void ClearEnvironment(Script* script UNUSED) { REQUIRE(clearenv() == 0); }

const Command kProcessCommands[] = {
    {"child", Child},                    // fork|_Fork|clone { ... }
    {"reap", Reap},                      // Waits for a child; prints how it ended, if not well.
    {"exec", Exec},                      // HOW { ... }
    {"exec_file", ExecFile},             // PATH
    {"vfork_file", VforkFile},           // PATH
    {"spawn", Spawn},                    // vfork|posix_spawn|posix_spawnp { ... }
    {"shell", Shell},                    // system|popen { ... }: waits.
    {"exit", Exit},                      // HOW CODE
    {"raise", Raise},                    // SIGNAL
    {"crash", Crash},                    // SLOT: writes through it.
    {"limit_file_size", LimitFileSize},  // BYTES
    {"chdir", Chdir},                    // PATH
    {"clearenv", ClearEnvironment},      //
    {NULL, NULL},
};

// Hooks of exec, posix_spawn and the shell. They keep the new program recorded, and record that it
// should leave a trace. They run in vfork children, so they use only the stack.

#include <alloca.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "base/program_kind.h"
#include "base/sys.h"
#include "interpose/libc/child_environment.h"
#include "interpose/libc/hooks.h"
#include "interpose/loader/symbols.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/runtime/export.h"
#include "interpose/runtime/pid_namespace.h"
#include "proto/visibility.h"

namespace truepeak {
namespace {

using Strings = char* const*;
using SpawnFunction = int(pid_t*, const char*, const posix_spawn_file_actions_t*,
                          const posix_spawnattr_t*, Strings, Strings);

constinit Next<int(const char*, Strings, Strings)> real_execve("execve");
constinit Next<int(const char*, Strings, Strings)> real_execvpe("execvpe");
constinit Next<int(int, Strings, Strings)> real_fexecve("fexecve");
constinit Next<SpawnFunction> real_posix_spawn("posix_spawn");
constinit Next<SpawnFunction> real_posix_spawnp("posix_spawnp");
constinit Next<int(const char*)> real_system("system");
constinit Next<FILE*(const char*, const char*)> real_popen("popen");
constinit Optional<int(posix_spawn_file_actions_t*, const char*)> add_chdir(
    "posix_spawn_file_actions_addchdir_np");
constinit Optional<int(posix_spawn_file_actions_t*, int)> add_fchdir(
    "posix_spawn_file_actions_addfchdir_np");

// The pid that a Launch event names. A vfork child, which writes to its parent's trace, may be in a
// new pid namespace, and then needs the pid that its parent sees.
pid_t PidForLaunch() {
  const bool has_own_trace = recorder::EnsureStarted() && recorder::IsRecordingThisProcess();
  const pid_t seen_by_parent = has_own_trace ? 0 : pid_namespace::ReadOuterPids().own;
  return seen_by_parent != 0 ? seen_by_parent : sys::Pid();
}

void RecordLaunch(pid_t pid, const char* path, ProgramKind kind, bool joins_this_run) {
  const bool opted_out = !joins_this_run || Basename(path) == "truepeak";
  EventMessage launch(field::Event::kLaunch);
  launch.Uint(field::Launch::kPid, pid)
      .Uint(field::Launch::kVisibility,
            opted_out ? field::Visibility::kOptedOut : VisibilityOf(kind))
      .Text(field::Launch::kPath, path);
  RecordEvent(launch);
}

// `exec` makes the real call with the environment that it is given, and returns only on failure.
template <typename Exec>
int HookedExec(const char* path, Strings argv, Strings given, Exec exec) {
  const ProgramKind kind = InspectCommand(path, argv, given);
  const ChildEnvironment environment(given, kind);
  // No event for a missing file: callers that search PATH themselves try many.
  if (kind != ProgramKind::kMissing) {
    RecordLaunch(PidForLaunch(), path, kind, environment.joins_this_run());
  }
  const int result = exec(environment.Build(alloca(environment.StorageBytes())));
  if (kind != ProgramKind::kMissing) RecordLaunchFailed();
  return result;
}

int Execve(const char* path, Strings argv, Strings given) {
  return HookedExec(path, argv, given,
                    [&](Strings env) { return real_execve.get()(path, argv, env); });
}

int Execvpe(const char* name, Strings argv, Strings given) {
  return HookedExec(FindProgram(name).c_str(), argv, given,
                    [&](Strings env) { return real_execvpe.get()(name, argv, env); });
}

ProgramPath PathAt(int directory, std::string_view name) {
  ProgramPath path;
  if (directory != AT_FDCWD && !name.starts_with('/')) {
    path << "/proc/self/fd/" << directory << (name.empty() ? "" : "/");
  }
  return path << name;
}

// Serves the execl family, whose arguments end with a null and perhaps an environment.
int ExecList(int (*exec)(const char*, Strings, Strings), const char* path, const char* first,
             va_list rest, bool has_environment) {
  size_t count = 0;
  va_list counting;
  va_copy(counting, rest);
  for (const char* next = first; next != nullptr; next = va_arg(counting, const char*)) ++count;
  va_end(counting);

  auto** argv = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  argv[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count; ++i) argv[i] = va_arg(rest, char*);
  return exec(path, argv, has_environment ? va_arg(rest, Strings) : environ);
}

// glibc's private record of a file action. The layout dates from 2.29, which added chdir actions.
struct SpawnAction {
  static constexpr int kChdir = 3;
  static constexpr int kFchdir = 4;

  int kind;
  union {
    const char* folder;
    int descriptor;
    uint64_t largest_arguments[3];
  };
};

std::span<const SpawnAction> ListOf(const posix_spawn_file_actions_t& actions) {
  return {reinterpret_cast<const SpawnAction*>(actions.__actions),
          static_cast<size_t>(actions.__used)};
}

// Has glibc write both kinds of change of directory, and compares its records with SpawnAction.
bool CheckSpawnActions() {
  const InternalScope internal;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  add_fchdir.get()(&actions, STDERR_FILENO);
  add_chdir.get()(&actions, "/");
  const std::span<const SpawnAction> list = ListOf(actions);
  const bool matches = list.size() == 2 && list[0].kind == SpawnAction::kFchdir &&
                       list[0].descriptor == STDERR_FILENO && list[1].kind == SpawnAction::kChdir &&
                       sys::IsReadable(list[1].folder) && list[1].folder == std::string_view("/");
  posix_spawn_file_actions_destroy(&actions);
  return matches;
}

// Whether changes of directory can be read from file actions. Before glibc 2.29 there are none.
bool KnowsSpawnActions() {
  static constinit std::atomic<bool> checked = false, known = false;
  if (checked || add_chdir.get() == nullptr || add_fchdir.get() == nullptr) return known;
  known = CheckSpawnActions();
  if (!checked.exchange(true) && !known) {
    RecordUnknownLayout("glibc's record of a posix_spawn action",
                        "a program that is spawned by a relative path in another directory is not "
                        "checked for a sanitizer or static linking");
  }
  return known;
}

// How this process can reach the file that the child will know as `path`. The child may change its
// directory first, as posix_spawn_file_actions_addchdir_np asks.
ProgramPath PathAfterActions(std::string_view path, const posix_spawn_file_actions_t* actions) {
  ProgramPath result;
  if (actions == nullptr || path.starts_with('/') || !KnowsSpawnActions()) return result << path;
  for (const SpawnAction& action : ListOf(*actions)) {
    if (action.kind == SpawnAction::kFchdir) {
      result.Clear() << "/proc/self/fd/" << action.descriptor << "/";
    } else if (action.kind == SpawnAction::kChdir) {
      if (action.folder[0] == '/') result.Clear();
      result << action.folder << "/";
    }
  }
  return result << path;
}

int Spawn(SpawnFunction* spawn, const char* path_in_child, pid_t* pid, const char* name,
          const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes,
          Strings argv, Strings given) {
  const ProgramPath path = PathAfterActions(path_in_child != nullptr ? path_in_child : "", actions);
  const ProgramKind kind = InspectCommand(path.c_str(), argv, given);
  const ChildEnvironment environment(given, kind);
  pid_t child = 0;
  const int error = spawn(&child, name, actions, attributes, argv,
                          environment.Build(alloca(environment.StorageBytes())));
  if (error != 0) return error;
  RecordLaunch(child, path.c_str(), kind, environment.joins_this_run());
  if (pid != nullptr) *pid = child;
  return 0;
}

// system and popen start the shell inside libc, bypassing our hooks, with `environ` unchanged.
void WarnIfShellIsUnrecorded() {
  if (ChildEnvironment(environ, ProgramKind::kRecordable).StorageBytes() == 0) return;
  RecordNotice("unrecorded_shell",
               "a command run by system or popen was not recorded, because the program had removed "
               "LD_PRELOAD or TRUEPEAK_OUTPUT from its environment");
}

}  // namespace

void RecordLaunchFailed() {
  RecordEvent(
      EventMessage(field::Event::kLaunchFailed).Uint(field::LaunchFailed::kPid, PidForLaunch()));
}

void ResolveExecCalls() {
  real_execve.get();
  real_execvpe.get();
  real_fexecve.get();
  real_posix_spawn.get();
  real_posix_spawnp.get();
}

TRUEPEAK_EXPORT int execve(const char* path, Strings argv, Strings env) noexcept {
  return Execve(path, argv, env);
}

TRUEPEAK_EXPORT int execv(const char* path, Strings argv) noexcept {
  return Execve(path, argv, environ);
}

TRUEPEAK_EXPORT int execvpe(const char* name, Strings argv, Strings env) noexcept {
  return Execvpe(name, argv, env);
}

TRUEPEAK_EXPORT int execvp(const char* name, Strings argv) noexcept {
  return Execvpe(name, argv, environ);
}

TRUEPEAK_EXPORT int fexecve(int fd, Strings argv, Strings given) noexcept {
  return HookedExec(PathAt(fd, "").c_str(), argv, given,
                    [&](Strings env) { return real_fexecve.get()(fd, argv, env); });
}

TRUEPEAK_EXPORT int execveat(int directory, const char* name, Strings argv, Strings given,
                             int flags) noexcept {
  return HookedExec(PathAt(directory, name).c_str(), argv, given, [&](Strings env) {
    return static_cast<int>(syscall(SYS_execveat, directory, name, argv, env, flags));
  });
}

#define DEFINE_EXEC_LIST(name, exec, has_environment)                           \
  TRUEPEAK_EXPORT int name(const char* path, const char* first, ...) noexcept { \
    va_list rest;                                                               \
    va_start(rest, first);                                                      \
    const int result = ExecList(exec, path, first, rest, has_environment);      \
    va_end(rest);                                                               \
    return result;                                                              \
  }
DEFINE_EXEC_LIST(execl, &Execve, false)
DEFINE_EXEC_LIST(execle, &Execve, true)
DEFINE_EXEC_LIST(execlp, &Execvpe, false)

TRUEPEAK_EXPORT int posix_spawn(pid_t* pid, const char* path,
                                const posix_spawn_file_actions_t* actions,
                                const posix_spawnattr_t* attributes, Strings argv, Strings env) {
  return Spawn(real_posix_spawn.get(), path, pid, path, actions, attributes, argv, env);
}

TRUEPEAK_EXPORT int posix_spawnp(pid_t* pid, const char* name,
                                 const posix_spawn_file_actions_t* actions,
                                 const posix_spawnattr_t* attributes, Strings argv, Strings env) {
  return Spawn(real_posix_spawnp.get(), FindProgram(name).c_str(), pid, name, actions, attributes,
               argv, env);
}

TRUEPEAK_EXPORT int system(const char* command) {
  WarnIfShellIsUnrecorded();
  return real_system.get()(command);
}

TRUEPEAK_EXPORT FILE* popen(const char* command, const char* mode) {
  WarnIfShellIsUnrecorded();
  return real_popen.get()(command, mode);
}

}  // namespace truepeak

// The wait family. Only a parent learns which signal ended a child, so it seals the child's trace.
// kill is here too: a child that is killed as it starts leaves no trace, and may never be reaped.

#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "interpose/libc/hooks.h"
#include "interpose/loader/symbols.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/recorder/run_folder.h"
#include "interpose/runtime/export.h"

namespace truepeak {
namespace {

constinit Next<pid_t(pid_t, int*, int, rusage*)> real_wait4("wait4");
constinit Next<int(idtype_t, id_t, siginfo_t*, int)> real_waitid("waitid");
constinit Next<int(pid_t, int)> real_kill("kill");
constinit Next<int(pid_t, int)> real_killpg("killpg");

void RecordChildEnded(pid_t child, int status) {
  EventMessage ended(field::Event::kChildEnded);
  ended.Uint(field::ChildEnded::kPid, child)
      .Uint(field::ChildEnded::kBySignal, WIFSIGNALED(status) ? 1 : 0)
      .Uint(field::ChildEnded::kCode, Ending::FromWaitStatus(status, 0).code);
  RecordEvent(ended);
}

// Whether the signal may kill a child before it has created its trace. SIGINT, SIGHUP and SIGQUIT
// count only if there is no trace yet: a program that is running often handles them and goes on.
bool MayEndAtStart(pid_t child, int signal) {
  if (signal == SIGKILL || signal == SIGTERM) return true;
  if (signal != SIGINT && signal != SIGHUP && signal != SIGQUIT) return false;
  bool has_trace = true;
  OnScratchStack(
      [&](ScratchStack& scratch) { has_trace = run_folder::CountTraces(child, scratch) > 0; });
  return !has_trace;
}

// `target` is a process, or the leader of a group. Returns `result`, the real call's.
int OnSignalSent(int result, pid_t target, int signal) {
  if (result == 0 && recorder::IsRecordingThisProcess() &&
      MayEndAtStart(std::abs(target), signal)) {
    RecordChildEnded(std::abs(target), W_EXITCODE(0, signal));
  }
  return result;
}

void OnChildEnded(pid_t child, int status) {
  if (!recorder::IsRecordingThisProcess()) return;
  RecordChildEnded(child, status);
  const Ending ending = Ending::FromWaitStatus(status, ClockNs());
  OnScratchStack([&](ScratchStack& scratch) { run_folder::SealLatest(child, ending, scratch); });
}

pid_t Wait(pid_t which, int* status_out, int options, rusage* usage) {
  int status = 0;
  const pid_t child = real_wait4.get()(which, &status, options, usage);
  if (child <= 0) return child;
  if (status_out != nullptr) *status_out = status;
  if (WIFEXITED(status) || WIFSIGNALED(status)) OnChildEnded(child, status);
  return child;
}

}  // namespace

void ResolveWaitCalls() {
  real_wait4.get();
  real_waitid.get();
  real_kill.get();
  real_killpg.get();
}

TRUEPEAK_EXPORT int kill(pid_t target, int signal) noexcept {
  return OnSignalSent(real_kill.get()(target, signal), target, signal);
}

TRUEPEAK_EXPORT int killpg(pid_t group, int signal) noexcept {
  return OnSignalSent(real_killpg.get()(group, signal), group, signal);
}

TRUEPEAK_EXPORT pid_t wait(int* status) { return Wait(-1, status, 0, nullptr); }

TRUEPEAK_EXPORT pid_t waitpid(pid_t which, int* status, int options) {
  return Wait(which, status, options, nullptr);
}

TRUEPEAK_EXPORT pid_t wait3(int* status, int options, rusage* usage) noexcept {
  return Wait(-1, status, options, usage);
}

TRUEPEAK_EXPORT pid_t wait4(pid_t which, int* status, int options, rusage* usage) noexcept {
  return Wait(which, status, options, usage);
}

TRUEPEAK_EXPORT int waitid(idtype_t type, id_t which, siginfo_t* info, int options) {
  const int result = real_waitid.get()(type, which, info, options);
  if (result != 0 || info == nullptr || info->si_pid == 0) return result;
  if (info->si_code == CLD_EXITED) {
    OnChildEnded(info->si_pid, W_EXITCODE(info->si_status, 0));
  } else if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED) {
    OnChildEnded(info->si_pid, W_EXITCODE(0, info->si_status));
  }
  return result;
}

}  // namespace truepeak

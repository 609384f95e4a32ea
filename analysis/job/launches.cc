#include "analysis/job/launches.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/aggregate/process_facts.h"
#include "analysis/read/event_reader.h"
#include "analysis/read/process_key.h"
#include "proto/frame.h"

namespace truepeak {
namespace {

bool HasAnyTrace(const TraceNames& names, const ProcessKey& key) {
  const auto next = names.lower_bound({key.first, key.second, 0});
  return next != names.end() && std::get<0>(*next) == key.first && std::get<1>(*next) == key.second;
}

// The key of a pid that one of this process's events names.
ProcessKey KeyOfPid(const Launches& process, uint32_t pid) {
  return {KeyOf(process.file->process).first, pid};
}

// How the program that this process started in `pid` ended, as far as this process's trace tells.
ProcessEnd EndOfLaunched(const Launches& process, uint32_t pid) {
  const TraceFile& file = *process.file;
  if (const auto found = process.ended.find(pid);
      found != process.ended.end() && pid != file.process.pid()) {
    const trace::ChildEnded& ended = found->second;
    return {ended.by_signal() ? ProcessEnd::kSignal : ProcessEnd::kExit, ended.code()};
  }
  if (file.running_at_ns) return {ProcessEnd::kRunning, std::nullopt};
  return pid == file.process.pid() ? EndOf(file, /*replaced_itself=*/true) : ProcessEnd{};
}

bool LaunchedHasATrace(const Launches& process, uint32_t pid, const TraceNames& names) {
  const trace::Process& self = process.file->process;
  const ProcessKey key = KeyOfPid(process, pid);
  return pid == self.pid() ? names.contains({key.first, pid, self.sequence() + 1})
                           : HasAnyTrace(names, key);
}

// A program may have no trace because it is still starting, was killed first, or lacks a library.
bool ExplainsLackOfTrace(const ProcessEnd& end) {
  return end.kind == ProcessEnd::kRunning || end.kind == ProcessEnd::kSignal || CouldNotStart(end);
}

// A trace that should exist and does not: its sequence number, and the evidence for it in words.
struct Absence {
  uint32_t sequence;
  std::string evidence;
};

void FindAbsences(const Launches& process, const TraceNames& names,
                  const std::set<ProcessKey>& launched, std::map<ProcessKey, Absence>& absences) {
  const trace::Process& self = process.file->process;
  const ProcessKey own = KeyOf(self);
  if (self.forked() && !HasAnyTrace(names, ParentKeyOf(self))) {
    absences.emplace(ParentKeyOf(self), Absence{0, absl::StrCat("it forked pid ", self.pid())});
  }
  if (self.sequence() > 0 && !names.contains({own.first, self.pid(), self.sequence() - 1})) {
    absences.emplace(own, Absence{self.sequence() - 1, "a later trace has the same pid"});
  }
  for (const auto& [pid, launch] : process.started) {
    if (launch.visibility() != trace::RECORDABLE || LaunchedHasATrace(process, pid, names) ||
        ExplainsLackOfTrace(EndOfLaunched(process, pid))) {
      continue;
    }
    absences.emplace(
        KeyOfPid(process, pid),
        pid == self.pid()
            ? Absence{self.sequence() + 1, "the process went on to run " + launch.path()}
            : Absence{0, absl::StrFormat("pid %d started %s", self.pid(), launch.path())});
  }
  for (const auto& [pid, ended] : process.ended) {
    const ProcessKey key = KeyOfPid(process, pid);
    if (ended.by_signal() || launched.contains(key) || HasAnyTrace(names, key)) continue;
    absences.emplace(key, Absence{0, absl::StrFormat("pid %d had such a child", self.pid())});
  }
}

bool IsWorthAWarning(const trace::Launch& launch) {
  // Python's ctypes runs ldconfig, which is static, to look for libraries.
  return launch.visibility() != trace::RECORDABLE && launch.visibility() != trace::OPTED_OUT &&
         !launch.path().ends_with("/ldconfig") && !launch.path().ends_with("/ldconfig.real");
}

// A warning if the program failed in the loader, or in the constructor of one of its libraries.
std::optional<Warning> FailureToStart(const Launches& process, const trace::Launch& launch,
                                      const RunFiles& run) {
  if (!run.whole_folders || launch.visibility() != trace::RECORDABLE ||
      LaunchedHasATrace(process, launch.pid(), run.names)) {
    return std::nullopt;
  }
  const ProcessEnd end = EndOfLaunched(process, launch.pid());
  if (!Crashed(end) && !CouldNotStart(end)) return std::nullopt;
  const std::string how =
      Crashed(end) ? absl::StrCat("crashed (", strsignal(static_cast<int>(*end.code)), ")")
                   : absl::StrCat("exited with code ", *end.code);
  return Warning{"failed_to_start", launch.pid(),
                 absl::StrCat(launch.path(), " ", how, " while its libraries were being loaded")};
}

Launches ReadLaunches(const TraceFile& file) {
  Launches launches(file);
  EventReader reader(file);
  for (const Event* event = reader.Next(); event != nullptr; event = reader.Next()) {
    if (event->detail != nullptr) launches.Apply(*event->detail);
  }
  return launches;
}

// Works out from a run's traces which processes were killed with no parent left to reap them.
class KillEvidence {
 public:
  explicit KillEvidence(const RunFiles& run) {
    for (const TraceFile& file : run.traces) programs_[KeyOf(file.process)].push_back(&file);
  }

  // Whether a signal to its process group, or the end of its pid namespace, may have killed it.
  bool MayHaveDiedWithOthers(const TraceFile& file) const {
    return file.process.pid_namespace() != 0 || HasKilledAncestor(file);
  }

  // Whether the trace of the process's parent says that a signal ended the process.
  bool WasKilledByItsParent(const TraceFile& file) {
    const auto parent = programs_.find(ParentOf(KeyOf(file.process)));
    if (parent == programs_.end()) return false;
    return std::ranges::any_of(parent->second, [&](const TraceFile* program) {
      const auto& ended = LaunchesOf(*program).ended;
      const auto found = ended.find(file.process.pid());
      return found != ended.end() && found->second.by_signal();
    });
  }

  bool WasKilled(const ProcessKey& key) const {
    const TraceFile& last = *programs_.at(key).back();
    return last.end && last.end->kind() != trace::EXITED;
  }

  const Launches& LaunchesOf(const TraceFile& file) {
    const auto found = launches_.find(&file);
    return (found != launches_.end() ? found : launches_.emplace(&file, ReadLaunches(file)).first)
        ->second;
  }

 private:
  ProcessKey ParentOf(const ProcessKey& key) const {
    return ParentKeyOf(programs_.at(key).front()->process);
  }

  bool HasKilledAncestor(const TraceFile& file) const {
    ProcessKey key = ParentOf(KeyOf(file.process));
    // The loop is bounded, since reused pids can make a cycle of parents.
    for (size_t left = programs_.size(); left > 0 && programs_.contains(key); --left) {
      if (WasKilled(key)) return true;
      key = ParentOf(key);
    }
    return false;
  }

  // The traces of each process: one for each program that it ran by exec, in order.
  std::map<ProcessKey, std::vector<const TraceFile*>> programs_;
  std::map<const TraceFile*, Launches> launches_;
};

}  // namespace

std::vector<trace::Process> FindKilledAtStart(const RunFiles& run,
                                              const std::set<std::filesystem::path>& just_sealed) {
  std::vector<trace::Process> found;
  KillEvidence evidence(run);
  for (const TraceFile& file : run.traces) {
    const bool died_with_others = evidence.MayHaveDiedWithOthers(file);
    const bool children_may_have_died = died_with_others || evidence.WasKilled(KeyOf(file.process));
    if (!file.end || !children_may_have_died) continue;
    const Launches& process = evidence.LaunchesOf(file);
    for (const auto& [pid, launch] : process.started) {
      if (launch.visibility() != trace::RECORDABLE || LaunchedHasATrace(process, pid, run.names))
        continue;
      const bool is_exec = pid == file.process.pid();
      // Had the next program started, it would have sealed this trace.
      const bool was_killed =
          is_exec ? just_sealed.contains(file.path) && file.end->kind() == trace::UNKNOWN_END &&
                        (died_with_others || evidence.WasKilledByItsParent(file))
                  : !process.ended.contains(pid);
      if (!was_killed) continue;
      trace::Process& name = found.emplace_back();
      name.set_host(file.process.host());
      name.set_pid_namespace(file.process.pid_namespace());
      name.set_pid(pid);
      name.set_sequence(is_exec ? file.process.sequence() + 1 : 0);
    }
  }
  return found;
}

void RestoreParentsOfOrphans(std::span<const Launches> launches,
                             std::span<ProcessReport> processes) {
  std::set<ProcessKey> recorded;
  std::map<ProcessKey, const trace::Process*> spawners;  // By the child's key.
  for (size_t i = 0; i < processes.size(); ++i) {
    trace::Process& process = processes[i].info;
    const auto spawner = spawners.extract(KeyOf(process));
    if (spawner && !recorded.contains(ParentKeyOf(process)) && !process.forked() &&
        spawner.mapped()->launch_id() == process.launch_id()) {
      process.set_parent_pid(spawner.mapped()->pid());
      process.set_parent_pid_namespace(spawner.mapped()->pid_namespace());
    }
    recorded.insert(KeyOf(process));
    for (const auto& [pid, launch] : launches[i].started) {
      if (pid != process.pid()) spawners[KeyOfPid(launches[i], pid)] = &process;
    }
  }
}

void Launches::Apply(const trace::Event& event) {
  if (event.has_launch()) started[event.launch().pid()] = event.launch();
  if (event.has_launch_failed()) {
    // A vfork child whose exec failed has no trace. OPTED_OUT prevents a warning about that.
    const uint32_t pid = event.launch_failed().pid();
    started[pid].set_visibility(trace::OPTED_OUT);
    if (pid == file->process.pid()) started.erase(pid);
  }
  if (event.has_child_ended()) ended[event.child_ended().pid()] = event.child_ended();
}

void Launches::ForgetReapedChildren(const TraceNames& names) {
  std::set<std::pair<trace::Visibility, std::string>> unrecordable;
  std::erase_if(ended, [&](const auto& child) {
    const uint32_t pid = child.first;
    if (pid == file->process.pid()) return false;
    const auto launch = started.find(pid);
    const bool adds_nothing =
        launch == started.end() || launch->second.visibility() == trace::RECORDABLE
            ? HasAnyTrace(names, KeyOfPid(*this, pid))
            : !unrecordable.emplace(launch->second.visibility(), launch->second.path()).second;
    if (adds_nothing) started.erase(pid);
    return adds_nothing;
  });
}

Warning InvisibleProgram(trace::Visibility visibility, uint32_t pid, const std::string& path) {
  const auto warning = [&](WarningCode code, const char* cause) {
    return Warning{code, pid, absl::StrCat(path, " was not recorded: ", cause)};
  };
  switch (visibility) {
    case trace::STATIC_BINARY:
      return warning("static_binary", "it is statically linked. Link it dynamically");
    case trace::PRIVILEGED_BINARY:
      return warning("privileged_binary",
                     "it is setuid or setgid, so the loader ignores LD_PRELOAD. Run truepeak as "
                     "that user");
    case trace::SANITIZED_BINARY:
      return warning("sanitized_binary",
                     "its sanitizer cannot run beside truepeak. Record a build without -fsanitize");
    default:
      return warning("foreign_binary", "it is not an x86-64 program");
  }
}

std::vector<Warning> FindUnrecorded(std::span<const Launches> processes, const RunFiles& run) {
  std::vector<Warning> warnings;
  std::set<ProcessKey> launched;
  std::set<std::string> warned_of;
  for (const Launches& process : processes) {
    for (const auto& [pid, launch] : process.started) {
      launched.insert(KeyOfPid(process, pid));
      const std::optional<Warning> warning =
          IsWorthAWarning(launch) ? InvisibleProgram(launch.visibility(), pid, launch.path())
                                  : FailureToStart(process, launch, run);
      if (warning && warned_of.insert(launch.path()).second) warnings.push_back(*warning);
    }
  }
  if (!run.whole_folders) return warnings;

  std::map<ProcessKey, Absence> absences;
  for (const Launches& process : processes) FindAbsences(process, run.names, launched, absences);
  for (const auto& [key, absence] : absences) {
    const std::string name = absl::StrFormat("%s-%d-%d%s", key.first, key.second, absence.sequence,
                                             std::string(kTraceSuffix));
    warnings.push_back(
        Warning("missing_trace", key.second,
                absl::StrCat((processes.front().file->path.parent_path() / name).string(),
                             ": the file is missing, though ", absence.evidence)));
  }
  return warnings;
}

}  // namespace truepeak

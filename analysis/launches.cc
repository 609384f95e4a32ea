#include "analysis/launches.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "proto/frame.h"

namespace truepeak {
namespace {

bool HasAnyTrace(const TraceNames& names, const std::string& host, uint32_t pid) {
  const auto next = names.lower_bound({host, pid, 0});
  return next != names.end() && std::get<0>(*next) == host && std::get<1>(*next) == pid;
}

// The first trace that should exist for each pid that has lost one, and how that is known.
struct Absence {
  uint32_t sequence;
  std::string evidence;
};

void FindAbsences(const Launches& process, const TraceNames& names,
                  const std::set<uint32_t>& launched, std::map<uint32_t, Absence>& absences) {
  const TraceFile& file = *process.file;
  const trace::Process& self = file.process;
  const auto expect_any = [&](uint32_t pid, const std::string& evidence) {
    if (!HasAnyTrace(names, self.host(), pid)) absences.emplace(pid, Absence{0, evidence});
  };
  const auto expect_own = [&](uint32_t sequence, const std::string& evidence) {
    if (names.contains({self.host(), self.pid(), sequence})) return;
    absences.emplace(self.pid(), Absence{sequence, evidence});
  };
  if (self.forked()) expect_any(self.parent_pid(), absl::StrCat("it forked pid ", self.pid()));
  if (self.sequence() > 0) expect_own(self.sequence() - 1, "a later trace has the same pid");

  // A program may not have got as far as its trace if it is just starting, or was killed.
  for (const auto& [pid, launch] : process.started) {
    if (launch.visibility() != trace::RECORDABLE) continue;
    const auto ended = process.ended.find(pid);
    const bool reaped = ended != process.ended.end();
    if (reaped ? ended->second.by_signal() : file.running_at_ns.has_value()) continue;
    if (pid != self.pid()) {
      expect_any(pid, absl::StrFormat("pid %d started %s", self.pid(), launch.path()));
    } else if (!file.end || file.end->kind() != trace::SIGNALED) {
      expect_own(self.sequence() + 1, absl::StrCat("the process went on to run ", launch.path()));
    }
  }
  for (const auto& [pid, ended] : process.ended) {
    if (ended.by_signal() || launched.contains(pid)) continue;
    expect_any(pid, absl::StrFormat("pid %d had such a child", self.pid()));
  }
}

}  // namespace

bool IsWorthAWarning(const trace::Launch& launch) {
  // Python's ctypes runs ldconfig, which is static, to look for libraries.
  return launch.visibility() != trace::RECORDABLE && launch.visibility() != trace::OPTED_OUT &&
         !launch.path().ends_with("/ldconfig") && !launch.path().ends_with("/ldconfig.real");
}

void Launches::Apply(const trace::Event& event) {
  if (event.has_launch()) started[event.launch().pid()] = event.launch();
  if (event.has_launch_failed()) {
    // A vfork child whose exec failed ends without a trace, and none is due.
    const uint32_t pid = event.launch_failed().pid();
    started[pid].set_visibility(trace::OPTED_OUT);
    if (pid == file->process.pid()) started.erase(pid);
  }
  if (event.has_child_ended()) ended[event.child_ended().pid()] = event.child_ended();
}

Warning InvisibleProgram(trace::Visibility visibility, uint32_t pid, const std::string& path) {
  const auto warning = [&](const char* code, const char* cause) {
    return Warning{code, pid, absl::StrCat(path, " was not recorded: ", cause)};
  };
  switch (visibility) {
    case trace::STATIC_BINARY:
      return warning("static_binary", "it is statically linked. Link it dynamically");
    case trace::PRIVILEGED_BINARY:
      return warning("privileged_binary",
                     "it is setuid or setgid, so the loader ignores LD_PRELOAD. Run truepeak as "
                     "that user");
    default:
      return warning("foreign_binary", "it is not an x86-64 program");
  }
}

std::vector<Warning> FindUnrecorded(std::span<const Launches> processes, const RunFiles& run) {
  std::vector<Warning> warnings;
  std::set<uint32_t> launched;
  std::set<std::string> warned_of;
  for (const Launches& process : processes) {
    for (const auto& [pid, launch] : process.started) {
      launched.insert(pid);
      if (IsWorthAWarning(launch) && warned_of.insert(launch.path()).second) {
        warnings.push_back(InvisibleProgram(launch.visibility(), pid, launch.path()));
      }
    }
  }
  if (!run.whole_folders) return warnings;

  std::map<uint32_t, Absence> absences;
  for (const Launches& process : processes) FindAbsences(process, run.names, launched, absences);
  for (const auto& [pid, absence] : absences) {
    const TraceFile& any = *processes.front().file;
    const std::string name = absl::StrFormat("%s-%d-%d%s", any.process.host(), pid,
                                             absence.sequence, std::string(kTraceSuffix));
    warnings.push_back(Loss("missing_trace", pid,
                            absl::StrCat((any.path.parent_path() / name).string(),
                                         ": the file is missing, though ", absence.evidence)));
  }
  return warnings;
}

}  // namespace truepeak

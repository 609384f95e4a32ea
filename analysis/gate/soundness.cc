#include "analysis/gate/soundness.h"

#include <algorithm>
#include <csignal>
#include <map>
#include <string>

#include "analysis/process_roles.h"

namespace truepeak::gate {
namespace {

bool EndedWell(const ProcessEnd& end) {
  return end.kind == ProcessEnd::kExec || (end.kind == ProcessEnd::kExit && end.code == 0);
}

bool IsOfAnUnrecordedProgram(const Warning& warning) {
  return warning.code.ends_with("_binary") || warning.code == "unrecorded_shell";
}

// Pools terminate their workers, and probes fail, in jobs that go well.
bool FailedAtTheWork(const ProcessReport& process, bool job_has_steps, int64_t highest_heap_bytes) {
  if (EndedWell(process.end)) return false;
  if (process.role == Role::kMain) {
    return !job_has_steps || !process.steps.empty() || process.rank || !process.devices.empty();
  }
  if (job_has_steps || process.role != Role::kWorker) return false;
  // Without steps, a trainer that a script starts is that script's worker.
  const bool terminated = process.end.kind == ProcessEnd::kSignal && process.end.code == SIGTERM;
  return process.end.code && !terminated &&
         (!process.devices.empty() || process.PeakOf(kHostHeap) == highest_heap_bytes);
}

// How a shell's child ends when its program is missing, or may not be run.
bool CouldNotStart(const ProcessEnd& end) {
  return end.kind == ProcessEnd::kExit && (end.code == 126 || end.code == 127);
}

}  // namespace

Flaws FindFlaws(const Report& report) {
  // The first trace of each pid knows its parent: after an exec, that may be gone.
  std::map<std::pair<std::string, uint32_t>, uint32_t> parents;
  bool has_steps = false;
  int64_t highest_heap_bytes = 0;
  for (const ProcessReport& process : report.processes) {
    parents.try_emplace({process.info.host(), process.info.pid()}, process.info.parent_pid());
    has_steps |= !process.steps.empty();
    highest_heap_bytes = std::max(highest_heap_bytes, process.PeakOf(kHostHeap));
  }
  const bool all_small = std::ranges::none_of(report.processes, Matters);
  Flaws flaws;
  flaws.events_lost = report.lost_events();
  if (!report.complete()) flaws.missing_ranks = report.missing_ranks;
  flaws.only_helpers = all_small && std::ranges::any_of(report.warnings, IsOfAnUnrecordedProgram);
  for (const ProcessReport& process : report.processes) {
    const std::string& host = process.info.host();
    const bool is_command = !parents.contains({host, parents[{host, process.info.pid()}]});
    if ((is_command && !EndedWell(process.end)) || (all_small && CouldNotStart(process.end)) ||
        FailedAtTheWork(process, has_steps, highest_heap_bytes)) {
      flaws.unfinished.push_back(&process);
    }
  }
  return flaws;
}

}  // namespace truepeak::gate

#include "analysis/gate/soundness.h"

#include <algorithm>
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

}  // namespace

Flaws FindFlaws(const Report& report) {
  // The first trace of each pid knows its parent: after an exec, that may be gone.
  std::map<std::pair<std::string, uint32_t>, uint32_t> parents;
  bool has_steps = false;
  for (const ProcessReport& process : report.processes) {
    parents.try_emplace({process.info.host(), process.info.pid()}, process.info.parent_pid());
    has_steps |= !process.steps.empty();
  }
  Flaws flaws;
  flaws.events_lost = !report.complete();
  flaws.only_helpers = std::ranges::any_of(report.warnings, IsOfAnUnrecordedProgram) &&
                       std::ranges::none_of(report.processes, Matters);
  for (const ProcessReport& process : report.processes) {
    const std::string& host = process.info.host();
    const bool is_command = !parents.contains({host, parents[{host, process.info.pid()}]});
    // Pools terminate their workers, and probes fail, in jobs that go well.
    const bool does_the_work =
        process.role == Role::kMain &&
        (!has_steps || !process.steps.empty() || process.rank || !process.devices.empty());
    if ((is_command || does_the_work) && !EndedWell(process.end)) {
      flaws.unfinished.push_back(&process);
    }
  }
  return flaws;
}

}  // namespace truepeak::gate

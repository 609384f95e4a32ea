#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "analysis/model/report.h"
#include "analysis/read/run_files.h"
#include "ledger/model/warning.h"
#include "proto/trace.pb.h"

namespace truepeak {

// What one process knows of the programs that it started.
struct Launches {
  explicit Launches(const TraceFile& file) : file(&file) {}

  void Apply(const trace::Event& event);

  // Saves memory by dropping reaped children that can cause no new warning: children with a trace,
  // and children whose unrecordable program another child ran too.
  void ForgetReapedChildren(const TraceNames& names);

  // Whether the process's last act was an exec.
  bool ReplacedItself() const { return started.contains(file->process.pid()); }

  const TraceFile* file;
  // Both are keyed by pid. An exec is a launch under the process's own pid.
  std::map<uint32_t, trace::Launch> started;
  std::map<uint32_t, trace::ChildEnded> ended;
};

// A spawned program asks the kernel for its parent, and gets the init process or a subreaper if the
// real parent has ended already. This puts back the parent whose trace records the launch. Both
// arguments list one host's processes, in the same order.
void RestoreParentsOfOrphans(std::span<const Launches> launches,
                             std::span<ProcessReport> processes);

// Warns of the processes of one host that are known to have run, but have no trace.
std::vector<Warning> FindUnrecorded(std::span<const Launches> processes, const RunFiles& run);

// Finds the programs that have no trace because they were killed as they started, along with their
// parent, as by a signal to the process group. Call it as soon as the recorded command has ended,
// since a trace that is deleted later looks the same. `just_sealed` are the traces that had no end
// at that time. Only the traces of processes that such a kill may have reached, and of their
// parents, are read. Each result has only the fields that make up a trace's file name.
std::vector<trace::Process> FindKilledAtStart(const RunFiles& run,
                                              const std::set<std::filesystem::path>& just_sealed);

// The warning for a program that the recorder could not be preloaded into.
Warning InvisibleProgram(trace::Visibility visibility, uint32_t pid, const std::string& path);

}  // namespace truepeak

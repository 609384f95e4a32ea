#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/run_files.h"
#include "ledger/warning.h"
#include "proto/trace.pb.h"

namespace truepeak {

// The code of the warning about a program that failed before the recorder started in it.
inline constexpr char kFailedToStart[] = "failed_to_start";

// What one process knows of the programs that it started.
struct Launches {
  explicit Launches(const TraceFile& file) : file(&file) {}

  void Apply(const trace::Event& event);

  // Whether its last act was an exec.
  bool ReplacedItself() const { return started.contains(file->process.pid()); }

  const TraceFile* file;
  // By pid.
  std::map<uint32_t, trace::Launch> started;
  std::map<uint32_t, trace::ChildEnded> ended;
};

// Warns of the processes of one host that are known to have run, but have no trace.
std::vector<Warning> FindUnrecorded(std::span<const Launches> processes, const RunFiles& run);

// Whether the program cannot be recorded, and may matter.
bool IsWorthAWarning(const trace::Launch& launch);

// For a program that the recorder could not be preloaded into.
Warning InvisibleProgram(trace::Visibility visibility, uint32_t pid, const std::string& path);

}  // namespace truepeak

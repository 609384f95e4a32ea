#pragma once

#include <cstdint>
#include <map>

#include "analysis/model/report.h"

namespace truepeak {

void DescribeDevices(const trace::Event& event, std::map<uint32_t, Device>& devices);

// How a process ended. If it `replaced_itself` by exec, the result is kExec, unless the next
// program failed and left no trace of its own: that failure is then reported here.
ProcessEnd EndOf(const TraceFile& file, bool replaced_itself);

inline bool EndedWell(const ProcessEnd& end) {
  return end.kind == ProcessEnd::kExec || (end.kind == ProcessEnd::kExit && end.code == 0);
}

inline bool DiedOf(const ProcessEnd& end, uint32_t signal) {
  return end.kind == ProcessEnd::kSignal && end.code == signal;
}

// Whether the process died of a signal that its own fault raised, such as SIGSEGV.
bool Crashed(const ProcessEnd& end);

// Whether the exit code is 126 or 127. A shell uses these codes for a program that is missing or
// not executable, and the loader uses 127 for a missing library.
bool CouldNotStart(const ProcessEnd& end);

}  // namespace truepeak

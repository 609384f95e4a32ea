#pragma once

#include <cstdint>
#include <map>

#include "analysis/model/report.h"

// What a trace says of its process, apart from its memory and its steps.
namespace truepeak {

// Adds what the event tells of a device to `devices`, which is keyed by ordinal.
void DescribeDevices(const trace::Event& event, std::map<uint32_t, Device>& devices);

// How a process that is gone ended. If its last act was an exec, that is its end, unless the next
// program failed without a trace of its own in which to show it.
ProcessEnd EndOf(const TraceFile& file, bool replaced_itself);

// Whether the program's own fault raised a signal, as opposed to someone stopping it.
bool Crashed(const ProcessEnd& end);

// Whether the exit code is 126 or 127: a shell's child ends so when its program is missing or may
// not be run, and the loader when a library is missing.
bool CouldNotStart(const ProcessEnd& end);

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <map>

#include "analysis/report.h"

// What a trace says of its process, apart from its memory and its steps.
namespace truepeak {

// Adds what the event tells of a device. They are by ordinal.
void DescribeDevices(const trace::Event& event, std::map<uint32_t, Device>& devices);

// By its End alone, which knows nothing of an exec.
ProcessEnd EndOf(const TraceFile& file);

}  // namespace truepeak

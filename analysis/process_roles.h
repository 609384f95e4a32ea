#pragma once

#include <span>

#include "analysis/report.h"

namespace truepeak {

// Sets `role` and `works_for` for one host's processes, which must be in order of their start.
void AssignRoles(std::span<ProcessReport> processes);

// Whether it has steps, used a device, or is larger than a shell.
bool Matters(const ProcessReport& process);

}  // namespace truepeak

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/model/report.h"

namespace truepeak {

// A shell or a compiler driver stays below this; an interpreter that does any work does not.
inline constexpr int64_t kHelperLimitBytes = int64_t{4} << 20;

// Sets `role` and `works_for` for one host's processes, which must be in order of their start.
void AssignRoles(std::span<ProcessReport> processes);

// For each of those, the earlier one that it came from: by exec, or else its parent.
std::vector<std::optional<size_t>> FindOrigins(std::span<const ProcessReport> processes);

// The peaks of its heap and its mappings, added up.
int64_t HostBytes(const ProcessReport& process);

// Whether it has steps, used a device, or is larger than a shell.
bool Matters(const ProcessReport& process);

}  // namespace truepeak

#pragma once

#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tools/writers/words.h"

namespace truepeak {

// The exit code for wrong usage, or unreadable input.
inline constexpr int kExitBadInput = 2;

// Prints the error, and returns kExitBadInput.
int Refuse(const absl::Status& error);

inline int ExitCodeOf(const absl::Status& status) { return status.ok() ? 0 : Refuse(status); }

void PrintWarnings(const std::vector<Warning>& warnings);

// Flushes `out`, and returns the command's exit code. An error calls the output by `name`.
int FinishOutput(std::ostream& out, const std::string& name);

}  // namespace truepeak

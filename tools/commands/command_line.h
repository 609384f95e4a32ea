#pragma once

#include <string>
#include <vector>

namespace truepeak {

// Does what `truepeak ARGUMENTS...` does, and returns the exit code.
int RunCommandLine(const std::vector<std::string>& arguments);

}  // namespace truepeak

#pragma once

#include <string>

namespace truepeak {

// Demangled, and without its return type, template arguments and parameters.
std::string ShortFunctionName(const std::string& symbol);

}  // namespace truepeak

#pragma once

#include <string>

namespace truepeak {

// Demangles a symbol, and drops its return type, template arguments and parameters.
std::string ShortFunctionName(const std::string& symbol);

}  // namespace truepeak

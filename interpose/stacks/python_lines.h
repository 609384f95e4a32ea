#pragma once

#include <cstdint>
#include <string_view>

namespace truepeak::stacks::python {

// The line of the instruction at that offset in bytes, by a code object's co_linetable. One that
// has no line of its own gets the last before it.
int LineOf(int minor_version, std::string_view table, int first_line, int64_t instruction);

}  // namespace truepeak::stacks::python

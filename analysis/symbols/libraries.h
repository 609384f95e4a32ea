#pragma once

#include <string_view>

#include "proto/trace.pb.h"

// Tells the user's own code from that of the system, Python and installed packages.
namespace truepeak {

bool IsLibraryPython(std::string_view path);

// Whether frames of "<string>" are the user's, as they are after `python -c`. Otherwise they are of
// code that was generated.
bool RunsOwnCommand(const trace::Process& process);

// For a function of "<string>": whether it is one that `dataclasses` wrote.
bool IsGeneratedFunction(std::string_view name);

// For an executable or a shared library.
bool IsLibraryBinary(std::string_view path);

// For library code that was compiled into the user's binary. `source_path` may be empty.
bool IsLibraryFunction(std::string_view function, std::string_view source_path);

}  // namespace truepeak

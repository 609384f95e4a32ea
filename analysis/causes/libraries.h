#pragma once

#include <string_view>

// Tells the user's own code from that of the system, Python and installed packages.
namespace truepeak {

bool IsLibraryPython(std::string_view path);

// For an executable or a shared library.
bool IsLibraryBinary(std::string_view path);

// For library code that was compiled into the user's binary. `source_path` may be empty.
bool IsLibraryFunction(std::string_view function, std::string_view source_path);

}  // namespace truepeak

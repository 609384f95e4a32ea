#pragma once

#include <string_view>

// Tells whether a program would load a sanitizer's runtime that replaces malloc. Nothing here
// allocates, so it works between vfork and exec.
namespace truepeak {

// `library` is the path or the name of a shared library.
bool IsSanitizerRuntime(std::string_view library);

// Whether a list of libraries, such as LD_PRELOAD's value, has a sanitizer's runtime.
bool ListsSanitizer(std::string_view libraries);

// Whether a sanitizer's runtime is linked into the executable, or needed by it or its libraries.
// `library_path` is the LD_LIBRARY_PATH that the program will have. The system's own libraries are
// not opened: they have no sanitizer, and to find them would slow every exec.
bool HasSanitizer(const char* executable, std::string_view library_path);

}  // namespace truepeak

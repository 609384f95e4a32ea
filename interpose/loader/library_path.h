#pragma once

#include <string_view>

namespace truepeak {

// The absolute path of libtruepeak.so. The first call is made at load, before any chdir.
std::string_view LibraryPath();

}  // namespace truepeak

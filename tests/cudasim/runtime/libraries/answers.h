// NVIDIA ships these libraries' headers only with the libraries, which are large. The stand-ins
// therefore spell out the few types and numbers that they need from the API references.

#pragma once

#include <library_types.h>

namespace cudasim::libraries {

// Every library's status is an enumeration in which 0 means success.
using Status = int;
inline constexpr Status kSuccess = 0;

template <typename Out, typename Value>
Status Answer(Out* out, Value value) {
  if (out != nullptr) *out = static_cast<Out>(value);
  return kSuccess;
}

// Callers only test a handle against null and hand it back, so one will do for all.
inline Status NewHandle(void** handle) {
  static char object;
  return Answer(handle, &object);
}

// The last minor version there could be, since frameworks refuse one older than their headers.
inline constexpr int kMinorVersion = 99;

inline Status VersionPart(int major, libraryPropertyType part, int* value) {
  return Answer(value, part == MAJOR_VERSION ? major : part == MINOR_VERSION ? kMinorVersion : 0);
}

}  // namespace cudasim::libraries

#pragma once

#include <cstdint>

#include "base/sys.h"

namespace truepeak {

// `truepeak run` sets this variable to its own pid namespace.
inline constexpr char kPidNamespaceVariable[] = "TRUEPEAK_PID_NAMESPACE";

// Pids repeat between namespaces, so the files of a process outside the namespace of `truepeak run`
// are named HOST@NAMESPACE-PID-N.
inline constexpr char kPidNamespaceSeparator[] = "@";

// The inode number of the caller's pid namespace, or 0 if /proc does not tell.
inline uint64_t CurrentPidNamespace() {
  struct stat status {};
  sys::Stat("/proc/self/ns/pid", &status);
  return status.st_ino;
}

}  // namespace truepeak

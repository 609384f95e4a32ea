#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "base/pid_namespace.h"
#include "proto/trace.pb.h"

namespace truepeak {

// Identifies a process in a job. The string is HOST or HOST@NAMESPACE, as in a trace's name, and
// the number is the pid there. The programs that one process runs by exec share a key.
using ProcessKey = std::pair<std::string, uint32_t>;

inline ProcessKey MakeProcessKey(const std::string& host, uint64_t pid_namespace, uint32_t pid) {
  if (pid_namespace == 0) return {host, pid};
  return {host + kPidNamespaceSeparator + std::to_string(pid_namespace), pid};
}

inline ProcessKey KeyOf(const trace::Process& process) {
  return MakeProcessKey(process.host(), process.pid_namespace(), process.pid());
}

inline ProcessKey ParentKeyOf(const trace::Process& process) {
  return MakeProcessKey(process.host(), process.parent_pid_namespace(), process.parent_pid());
}

}  // namespace truepeak

#pragma once

#include <sys/types.h>

#include <cstdint>

// Where this process is among pid namespaces. Under `unshare -pf` a child is pid 1 to itself and,
// say, pid 4711 to the parent that waits for it. Its trace gives both, so a reader can match them.
namespace truepeak::pid_namespace {

// Call it as each program starts, and in each child of fork.
void Update(bool forked);

// As the Process message has them: 0 is the namespace of `truepeak run`, and any without that
// command.
uint64_t Own();
uint64_t OfParent();

// Pids in the parent's namespace.
struct OuterPids {
  pid_t own = 0;
  pid_t parent = 0;
};

// Zeros if the parent is in the caller's own namespace, or /proc does not show the outer one. It
// uses only the stack.
OuterPids ReadOuterPids();

}  // namespace truepeak::pid_namespace

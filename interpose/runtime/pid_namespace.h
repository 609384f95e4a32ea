#pragma once

#include <sys/types.h>

#include <cstdint>

// Where this process is among pid namespaces. Under `unshare -pf` a child is pid 1 to itself and,
// say, pid 4711 to the parent that waits for it. Its trace gives both, so a reader can match them.
namespace truepeak::pid_namespace {

// Call it as each program starts, and in each child of fork.
void Update(bool forked);

// Namespaces as inode numbers. 0 means the namespace of `truepeak run`. If the job was started
// without that command, every namespace is given as 0.
uint64_t Own();
uint64_t OfParent();

// The pids of this process and of its parent, as the parent's namespace numbers them.
struct OuterPids {
  pid_t own = 0;
  pid_t parent = 0;
};

// Zeros if the parent shares this namespace, or /proc hides the outer one. Safe in a vfork child.
OuterPids ReadOuterPids();

}  // namespace truepeak::pid_namespace

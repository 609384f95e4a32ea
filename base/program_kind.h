#pragma once

#include "base/fixed_string.h"

namespace truepeak {

// Whether the dynamic loader will preload the recorder into a program.
enum class ProgramKind {
  kMissing,
  kRecordable,
  kStatic,
  kPrivileged,  // setuid or setgid: the loader ignores LD_PRELOAD
  kForeign,     // built for another architecture
};

// Short enough for the stack of a vfork child.
using ProgramPath = FixedString<1024>;

// The file that execvp would run for `name`, or `name` itself if there is none.
ProgramPath FindProgram(const char* name);

// Looks through a script to its interpreter. A file that cannot be read counts as recordable.
ProgramKind InspectProgram(const char* path);

}  // namespace truepeak

#pragma once

#include "base/fixed_string.h"

namespace truepeak {

// Whether the recorder can be preloaded into a program.
enum class ProgramKind {
  kMissing,
  kRecordable,
  kStatic,
  kPrivileged,   // setuid or setgid: the loader ignores LD_PRELOAD
  kForeign,      // built for another architecture
  kSanitized,    // ASan, TSan, MSan or LSan: its runtime crashes or gives up beside the recorder
  kLoaderQuery,  // the loader only prints something, as it does for ldd, and runs no program
};

// Whether the recorder must be kept out of LD_PRELOAD. ldd would list it as a needed library.
constexpr bool IsHarmedByPreload(ProgramKind kind) {
  return kind == ProgramKind::kSanitized || kind == ProgramKind::kLoaderQuery;
}

// What the loader splits LD_PRELOAD at.
inline constexpr std::string_view kPreloadSeparators = ": ";

// A path that is small enough for the stack of a vfork child.
using ProgramPath = FixedString<1024>;

// The file that execvp would run for `name`, or `name` itself if there is none.
ProgramPath FindProgram(const char* name);

// Looks through a script to its interpreter. A file that cannot be read counts as recordable.
ProgramKind InspectProgram(const char* path);

// Like InspectProgram, but also checks LD_PRELOAD, and the program that ld.so is told to run.
ProgramKind InspectCommand(const char* path, char* const* argv, char* const* environment);

}  // namespace truepeak

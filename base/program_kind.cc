#include "base/program_kind.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/elf_symbols.h"
#include "base/sanitizers.h"
#include "base/sys.h"
#include "base/variables.h"

namespace truepeak {
namespace {

bool IsExecutableFile(const char* path, struct stat* status) {
  return sys::Call(SYS_stat, path, status) == 0 && S_ISREG(status->st_mode) &&
         sys::Call(SYS_access, path, X_OK) == 0;
}

bool GainsPrivileges(const struct stat& status) {
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != sys::Call(SYS_getuid)) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != sys::Call(SYS_getgid));
}

bool NamesALoader(int fd, const Elf64_Ehdr& header) {
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    if (!sys::ReadAt(fd, &segment, sizeof segment, header.e_phoff + i * sizeof segment)) break;
    if (segment.p_type == PT_INTERP) return true;
  }
  return false;
}

// Recognises ld.so by name, which also serves for the 32-bit loader that ldd tries.
bool IsLoader(std::string_view path) {
  const std::string_view name = Basename(path);
  return name.starts_with("ld.so") || (name.starts_with("ld-") && name.find(".so") != name.npos);
}

ProgramKind InspectBinary(const char* path, std::string_view library_path) {
  const sys::Descriptor file(sys::Open(path, O_RDONLY | O_NONBLOCK));
  Elf64_Ehdr header;
  if (!sys::ReadAt(file.get(), &header, sizeof header, 0) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return ProgramKind::kRecordable;
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != __ehdr_start.e_machine) {
    return ProgramKind::kForeign;
  }
  // The loader can be run as a program, and then preloads as usual.
  if (!NamesALoader(file.get(), header) && !IsLoader(path)) return ProgramKind::kStatic;
  return HasSanitizer(path, library_path) ? ProgramKind::kSanitized : ProgramKind::kRecordable;
}

// The interpreter in a script's #! line. Empty for any other file.
FixedString<256> InterpreterOf(const char* path) {
  char start[255];
  FixedString<256> interpreter;
  if (std::string_view line = sys::ReadFile(path, start); line.starts_with("#!")) {
    line.remove_prefix(std::min(line.find_first_not_of("#! \t"), line.size()));
    interpreter << TakeUntil(line, " \t\n");
  }
  return interpreter;
}

ProgramKind Inspect(const char* path, char* const* environment) {
  // An interpreter may be a script in turn, to the depth that the kernel allows.
  constexpr int kMostScripts = 5;
  FixedString<256> interpreter;
  for (int scripts = 0; scripts <= kMostScripts; ++scripts) {
    struct stat status;
    if (!IsExecutableFile(path, &status)) break;
    const auto next = InterpreterOf(path);
    if (next.empty()) {
      return GainsPrivileges(status)
                 ? ProgramKind::kPrivileged
                 : InspectBinary(path, VariableIn(environment, "LD_LIBRARY_PATH"));
    }
    interpreter = next;
    path = interpreter.c_str();
  }
  return ProgramKind::kMissing;
}

// For `ld.so [OPTION]... PROGRAM`. An option such as --verify, --list or --version keeps the
// program from running.
ProgramKind InspectLoaderCommand(char* const* argv, std::string_view library_path) {
  constexpr std::string_view kOptionsWithValue[] = {"--argv0",
                                                    "--audit",
                                                    "--glibc-hwcaps-mask",
                                                    "--glibc-hwcaps-prepend",
                                                    "--inhibit-rpath",
                                                    "--library-path",
                                                    "--preload"};
  if (argv == nullptr || *argv == nullptr) return ProgramKind::kLoaderQuery;
  bool preloads_sanitizer = false;
  for (++argv; *argv != nullptr && std::string_view(*argv).starts_with("--"); ++argv) {
    const std::string_view option = *argv;
    if (option == "--") {
      ++argv;
      break;
    }
    if (option == "--inhibit-cache") continue;
    if (std::ranges::count(kOptionsWithValue, option) == 0 || *++argv == nullptr) {
      return ProgramKind::kLoaderQuery;
    }
    if (option == "--preload") preloads_sanitizer = ListsSanitizer(*argv);
    if (option == "--library-path") library_path = *argv;
  }
  if (*argv == nullptr) return ProgramKind::kLoaderQuery;
  return preloads_sanitizer ? ProgramKind::kSanitized : InspectBinary(*argv, library_path);
}

// Whether a variable makes the loader print something and exit.
bool AsksTheLoader(char* const* environment) {
  for (std::string_view rest = VariableIn(environment, "LD_DEBUG"); !rest.empty();) {
    if (TakeUntil(rest, " ,:") == "help") return true;
  }
  return FindVariable(environment, "LD_TRACE_LOADED_OBJECTS") != nullptr;
}

}  // namespace

ProgramPath FindProgram(const char* name) {
  ProgramPath path;
  if (std::strchr(name, '/') == nullptr) {
    const char* variable = std::getenv("PATH");
    for (std::string_view rest = variable != nullptr ? variable : "/bin:/usr/bin"; !rest.empty();) {
      const std::string_view folder = TakeUntil(rest, ":");
      path.Clear() << (folder.empty() ? "." : folder) << "/" << name;
      if (struct stat status; IsExecutableFile(path.c_str(), &status)) return path;
    }
  }
  path.Clear() << name;
  return path;
}

ProgramKind InspectProgram(const char* path) { return Inspect(path, environ); }

ProgramKind InspectCommand(const char* path, char* const* argv, char* const* environment) {
  ProgramKind kind = Inspect(path, environment);
  if (kind == ProgramKind::kMissing || kind == ProgramKind::kStatic) return kind;
  if (AsksTheLoader(environment)) return ProgramKind::kLoaderQuery;
  if (IsLoader(path)) kind = InspectLoaderCommand(argv, VariableIn(environment, "LD_LIBRARY_PATH"));
  return kind == ProgramKind::kRecordable && ListsSanitizer(VariableIn(environment, "LD_PRELOAD"))
             ? ProgramKind::kSanitized
             : kind;
}

}  // namespace truepeak

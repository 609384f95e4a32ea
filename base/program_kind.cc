#include "base/program_kind.h"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/elf_symbols.h"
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

// By name, which also serves for the 32-bit loader that ldd tries.
bool IsLoader(std::string_view path) {
  const std::string_view name = Basename(path);
  return name.starts_with("ld.so") || (name.starts_with("ld-") && name.find(".so") != name.npos);
}

// A runtime that is linked in may be stripped of its own names, but must export the functions of
// libc that it takes over. An allocator alone takes over neither threads nor signals.
bool HasSanitizer(const char* path) {
  const ElfSymbols exported(path, ElfSymbols::kExported);
  return exported.NeedsLibrary(&IsSanitizerRuntime) ||
         (exported.Find("malloc") != nullptr && exported.Find("pthread_create") != nullptr &&
          exported.Find("sigaction") != nullptr);
}

ProgramKind InspectBinary(const char* path) {
  const sys::Descriptor file(sys::Open(path, O_RDONLY | O_NONBLOCK));
  Elf64_Ehdr header;
  if (!sys::ReadAt(file.get(), &header, sizeof header, 0) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return ProgramKind::kRecordable;
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64) {
    return ProgramKind::kForeign;
  }
  // The loader can be run as a program, and then preloads as usual.
  if (!NamesALoader(file.get(), header) && !IsLoader(path)) return ProgramKind::kStatic;
  return HasSanitizer(path) ? ProgramKind::kSanitized : ProgramKind::kRecordable;
}

// Empty unless the file starts with a #! line.
FixedString<256> InterpreterOf(const char* path) {
  char start[255];
  FixedString<256> interpreter;
  if (std::string_view line = sys::ReadFile(path, start); line.starts_with("#!")) {
    line.remove_prefix(std::min(line.find_first_not_of("#! \t"), line.size()));
    interpreter << TakeUntil(line, " \t\n");
  }
  return interpreter;
}

ProgramKind Inspect(const char* path, bool follow_script) {
  struct stat status;
  if (!IsExecutableFile(path, &status)) return ProgramKind::kMissing;
  if (follow_script) {
    const auto interpreter = InterpreterOf(path);
    if (!interpreter.empty()) return Inspect(interpreter.c_str(), /*follow_script=*/false);
  }
  return GainsPrivileges(status) ? ProgramKind::kPrivileged : InspectBinary(path);
}

// The program in `ld.so [OPTION]... PROGRAM`. Null if there is none, or if an option such as
// --verify, --list or --version keeps it from running.
const char* ProgramRunByLoader(char* const* argv) {
  constexpr std::string_view kOptionsWithValue[] = {"--argv0",
                                                    "--audit",
                                                    "--glibc-hwcaps-mask",
                                                    "--glibc-hwcaps-prepend",
                                                    "--inhibit-rpath",
                                                    "--library-path",
                                                    "--preload"};
  if (argv == nullptr || *argv == nullptr) return nullptr;
  for (++argv; *argv != nullptr; ++argv) {
    const std::string_view word = *argv;
    if (word == "--") return argv[1];
    if (!word.starts_with("--")) return *argv;
    if (word == "--inhibit-cache") continue;
    if (std::ranges::count(kOptionsWithValue, word) == 0 || *++argv == nullptr) break;
  }
  return nullptr;
}

bool PreloadsSanitizer(char* const* environment) {
  for (std::string_view rest = VariableIn(environment, "LD_PRELOAD"); !rest.empty();) {
    if (IsSanitizerRuntime(TakeUntil(rest, kPreloadSeparators))) return true;
  }
  return false;
}

}  // namespace

bool IsSanitizerRuntime(std::string_view library) {
  constexpr std::string_view kPrefixes[] = {"libasan",
                                            "libtsan",
                                            "liblsan",
                                            "libhwasan",
                                            "libclang_rt.asan",
                                            "libclang_rt.tsan",
                                            "libclang_rt.hwasan",
                                            "libclang_rt.memprof"};
  return std::ranges::any_of(
      kPrefixes, [&](std::string_view prefix) { return Basename(library).starts_with(prefix); });
}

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

ProgramKind InspectProgram(const char* path) { return Inspect(path, /*follow_script=*/true); }

ProgramKind InspectCommand(const char* path, char* const* argv, char* const* environment) {
  ProgramKind kind = InspectProgram(path);
  if (kind == ProgramKind::kMissing || kind == ProgramKind::kStatic) return kind;
  if (FindVariable(environment, "LD_TRACE_LOADED_OBJECTS") != nullptr) {
    return ProgramKind::kLoaderQuery;
  }
  if (IsLoader(path)) {
    const char* program = ProgramRunByLoader(argv);
    kind = program != nullptr ? InspectBinary(program) : ProgramKind::kLoaderQuery;
  }
  return kind == ProgramKind::kRecordable && PreloadsSanitizer(environment)
             ? ProgramKind::kSanitized
             : kind;
}

}  // namespace truepeak

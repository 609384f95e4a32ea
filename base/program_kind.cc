#include "base/program_kind.h"

#include <elf.h>
#include <fcntl.h>

#include <cstdlib>
#include <cstring>

#include "base/sys.h"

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

ProgramKind Inspect(const char* path, bool follow_script) {
  struct stat status;
  if (!IsExecutableFile(path, &status)) return ProgramKind::kMissing;
  const sys::Descriptor file(sys::Open(path, O_RDONLY));
  char start[256] = {};
  if (file.ok()) sys::Call(SYS_read, file.get(), start, sizeof start - 1);

  if (std::string_view line = start; line.starts_with("#!") && follow_script) {
    line.remove_prefix(std::min(line.find_first_not_of("#! \t"), line.size()));
    FixedString<sizeof start> interpreter;
    interpreter << TakeUntil(line, " \t\n");
    return Inspect(interpreter.c_str(), /*follow_script=*/false);
  }
  if (GainsPrivileges(status)) return ProgramKind::kPrivileged;

  Elf64_Ehdr header;
  std::memcpy(&header, start, sizeof header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return ProgramKind::kRecordable;
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64) {
    return ProgramKind::kForeign;
  }
  // The loader can be run as a program, and then preloads as usual.
  const bool dynamic = NamesALoader(file.get(), header) || Basename(path).starts_with("ld-");
  return dynamic ? ProgramKind::kRecordable : ProgramKind::kStatic;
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

ProgramKind InspectProgram(const char* path) { return Inspect(path, /*follow_script=*/true); }

}  // namespace truepeak

#include "base/sanitizers.h"

#include <fcntl.h>

#include <algorithm>
#include <functional>
#include <span>

#include "base/elf_symbols.h"
#include "base/program_kind.h"
#include "base/sys.h"

namespace truepeak {
namespace {

// The folder that $ORIGIN stands for in a search path of this file.
void AppendOrigin(const char* file, bool follows_links, ProgramPath& out) {
  char target[512];
  std::string_view path = file;
  if (follows_links) {
    const sys::Descriptor opened(sys::Open(file, O_PATH));
    FixedString<40> link;
    link << "/proc/self/fd/" << opened.get();
    const int64_t size = sys::Call(SYS_readlink, link.c_str(), target, sizeof target);
    if (size > 0) path = {target, static_cast<size_t>(size)};
  }
  path.remove_suffix(Basename(path).size());
  out << (path.empty() ? "." : path);
}

struct LinkedFile {
  LinkedFile(const char* path, const LinkedFile* needed_by)
      : path(path), needed_by(needed_by), elf(path, ElfSymbols::kExported) {}

  std::string_view SearchPath(int64_t tag) const {
    const auto entry = std::ranges::find(elf.dynamic(), tag, &Elf64_Dyn::d_tag);
    return entry == elf.dynamic().end() ? "" : elf.TextOf(*entry);
  }

  // Whether one of the folders has the library. If so, `found` is its path.
  bool FindIn(std::string_view folders, std::string_view library, ProgramPath& found) const {
    while (!folders.empty()) {
      std::string_view folder = TakeUntil(folders, ":");
      found.Clear();
      for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"}) {
        if (!folder.starts_with(origin)) continue;
        folder.remove_prefix(origin.size());
        AppendOrigin(path, /*follows_links=*/needed_by == nullptr, found);
      }
      found << (folder.empty() && found.empty() ? "." : folder) << "/" << library;
      if (sys::Exists(found.c_str())) return true;
    }
    return false;
  }

  const char* path;
  const LinkedFile* needed_by;
  ElfSymbols elf;
};

// Follows the libraries that a file needs, as the loader would. The limits keep the stack small.
class LibrarySearch {
 public:
  explicit LibrarySearch(std::string_view library_path) : library_path_(library_path) {}

  bool ReachesSanitizer(const LinkedFile& file, int depth = 0) {
    return std::ranges::any_of(file.elf.dynamic(), [&](const Elf64_Dyn& entry) {
      if (entry.d_tag != DT_NEEDED) return false;
      const std::string_view library = file.elf.TextOf(entry);
      if (IsSanitizerRuntime(library)) return true;
      if (depth == kMostLevels || !IsNew(library)) return false;
      ProgramPath path;
      return Find(library, file, path) &&
             ReachesSanitizer(LinkedFile(path.c_str(), &file), depth + 1);
    });
  }

 private:
  static constexpr int kMostLevels = 3;
  static constexpr size_t kMostLibraries = 128;

  bool IsNew(std::string_view library) {
    const auto hash = static_cast<uint32_t>(std::hash<std::string_view>()(library));
    if (seen_count_ == kMostLibraries ||
        std::ranges::count(std::span(seen_, seen_count_), hash) != 0) {
      return false;
    }
    seen_[seen_count_++] = hash;
    return true;
  }

  bool Find(std::string_view library, const LinkedFile& file, ProgramPath& found) const {
    if (library.find('/') != library.npos) return !(found << library).overflowed();
    const std::string_view runpath = file.SearchPath(DT_RUNPATH);
    // Unlike RUNPATH, a file's RPATH is also searched for its indirect dependencies.
    for (const LinkedFile* one = &file; one != nullptr && runpath.empty(); one = one->needed_by) {
      if (one->FindIn(one->SearchPath(DT_RPATH), library, found)) return true;
    }
    return file.FindIn(library_path_, library, found) || file.FindIn(runpath, library, found) ||
           file.FindIn("/usr/local/lib", library, found);
  }

  std::string_view library_path_;
  // Hashes of the names of the libraries that have been visited.
  uint32_t seen_[kMostLibraries] = {};
  size_t seen_count_ = 0;
};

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

bool ListsSanitizer(std::string_view libraries) {
  while (!libraries.empty()) {
    if (IsSanitizerRuntime(TakeUntil(libraries, kPreloadSeparators))) return true;
  }
  return false;
}

bool HasSanitizer(const char* executable, std::string_view library_path) {
  const LinkedFile file(executable, nullptr);
  // A static sanitizer runtime may be stripped of its own names, but must export the functions of
  // libc that it takes over. A plain allocator takes over neither threads nor signals.
  return (file.elf.Find("malloc") != nullptr && file.elf.Find("pthread_create") != nullptr &&
          file.elf.Find("sigaction") != nullptr) ||
         LibrarySearch(library_path).ReachesSanitizer(file);
}

}  // namespace truepeak

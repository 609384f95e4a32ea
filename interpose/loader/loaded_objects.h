#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <string_view>

// The list of loaded files. glibc guards it with a lock that it does not reset at fork, so a child
// that was forked during a listing would hang at its first dlopen. A fork therefore waits for the
// recorder's listings to end, and a listing waits for a fork to end.
namespace truepeak::loaded_objects {

void Iterate(int (*visit)(dl_phdr_info* object, size_t, void* argument), void* argument);

// The first loaded file for which `matches(object)` is true. `matches` may not call dlopen.
template <typename Matches>
std::optional<dl_phdr_info> FirstThat(Matches matches) {
  std::optional<dl_phdr_info> found;
  auto visit = [&](const dl_phdr_info& object) {
    if (matches(object)) found = object;
    return found ? 1 : 0;
  };
  Iterate([](dl_phdr_info* object, size_t,
             void* call) { return (*static_cast<decltype(visit)*>(call))(*object); },
          &visit);
  return found;
}

// The program's own entry. Its dlpi_adds and dlpi_subs count the files loaded and unloaded so far.
dl_phdr_info Program();
inline uint64_t UnloadCount() { return Program().dlpi_subs; }

// The path of the first loaded file that has `part` in it, or null.
const char* PathWith(std::string_view part);

// The file's segment of that type around `address`, or null.
const Elf64_Phdr* SegmentAround(const dl_phdr_info& object, const void* address,
                                uint32_t type = PT_LOAD);
inline bool Holds(const dl_phdr_info& object, const void* address) {
  return SegmentAround(object, address) != nullptr;
}

// The file that holds `address`, by a search of the list.
std::optional<dl_phdr_info> Search(const void* address);

// The same as Search(). After PrepareLookups() it takes no lock, from glibc 2.35 on.
std::optional<dl_phdr_info> Around(const void* address);
void PrepareLookups();

// For pthread_atfork.
void BeforeFork();
void AfterForkInParent();
void AfterForkInChild();

}  // namespace truepeak::loaded_objects

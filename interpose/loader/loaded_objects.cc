#include "interpose/loader/loaded_objects.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <span>

#include "base/clock.h"
#include "base/sys.h"
#include "interpose/loader/symbols.h"

namespace truepeak::loaded_objects {
namespace {

constinit std::atomic<int> listings = 0;
constinit std::atomic<int> forks = 0;

// glibc's dl_find_object, which older headers lack.
struct FoundObject {
  uint64_t flags;
  const Elf64_Ehdr* start;
  void* end;
  const link_map* object;
  void* more[8];
};
using FindObject = int(const void* address, FoundObject* found);
constinit FindObject* find_object = nullptr;

// Not for ever: the other side may be this very thread, interrupted by a signal.
void WaitForNone(const std::atomic<int>& count) {
  constexpr uint64_t kPatienceNs = 1'000'000'000;
  for (const uint64_t start_ns = ClockNs(); count > 0 && ClockNs() - start_ns < kPatienceNs;) {
    sys::Pause();
  }
}

}  // namespace

void Iterate(int (*visit)(dl_phdr_info*, size_t, void*), void* argument) {
  ++listings;
  // A few times at most, so that a stream of forks cannot starve this thread.
  for (int attempt = 0; forks > 0 && attempt < 3; ++attempt) {
    --listings;
    WaitForNone(forks);
    ++listings;
  }
  dl_iterate_phdr(visit, argument);
  --listings;
}

uint64_t UnloadCount() {
  uint64_t count = 0;
  Find([&](const dl_phdr_info& object) {
    count = object.dlpi_subs;
    return true;
  });
  return count;
}

bool Holds(const dl_phdr_info& object, const void* address) {
  return std::ranges::any_of(
      std::span(object.dlpi_phdr, object.dlpi_phnum), [&](const Elf64_Phdr& segment) {
        return segment.p_type == PT_LOAD &&
               AddressRange{object.dlpi_addr + segment.p_vaddr, segment.p_memsz}.Contains(address);
      });
}

std::optional<dl_phdr_info> Around(const void* address) {
  std::optional<dl_phdr_info> around;
  if (FoundObject found; find_object != nullptr) {
    if (find_object(address, &found) != 0) return around;
    const Elf64_Ehdr& header = *found.start;
    // Nearly every file starts with its headers. Any other has to be searched for.
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
        header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr) <=
            static_cast<size_t>(getpagesize())) {
      around.emplace();
      around->dlpi_addr = found.object->l_addr;
      around->dlpi_name = found.object->l_name;
      around->dlpi_phdr = reinterpret_cast<const Elf64_Phdr*>(
          reinterpret_cast<const char*>(&header) + header.e_phoff);
      around->dlpi_phnum = header.e_phnum;
      return around;
    }
  }
  Find([&](const dl_phdr_info& object) {
    if (Holds(object, address)) around = object;
    return around.has_value();
  });
  return around;
}

void PrepareLookups() { Resolve(find_object, RTLD_DEFAULT, "_dl_find_object"); }

void BeforeFork() {
  ++forks;
  WaitForNone(listings);
}

void AfterForkInParent() { --forks; }

void AfterForkInChild() { listings = forks = 0; }

}  // namespace truepeak::loaded_objects

#include "interpose/loader/loaded_objects.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <span>

#include "interpose/loader/symbols.h"
#include "interpose/runtime/use_count.h"

namespace truepeak::loaded_objects {
namespace {

constinit UseCount listings;
constinit UseCount forks;
// The same for every fork of one process.
constinit std::atomic<UseCount::Ticket> fork_ticket = 0;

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

}  // namespace

void Iterate(int (*visit)(dl_phdr_info*, size_t, void*), void* argument) {
  UseCount::Ticket ticket = listings.Enter();
  // A few times at most, so that a stream of forks cannot starve this thread.
  for (int attempt = 0; forks.any() && attempt < 3; ++attempt) {
    listings.Leave(ticket);
    forks.WaitForNone();
    ticket = listings.Enter();
  }
  dl_iterate_phdr(visit, argument);
  listings.Leave(ticket);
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
  fork_ticket = forks.Enter();
  listings.WaitForNone();
}

void AfterForkInParent() { forks.Leave(fork_ticket); }

void AfterForkInChild() {
  listings.Forget();
  forks.Forget();
}

}  // namespace truepeak::loaded_objects

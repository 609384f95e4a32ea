#include "interpose/loader/loaded_objects.h"

#include <dlfcn.h>

#include <atomic>
#include <cstring>
#include <span>

#include "interpose/loader/symbols.h"
#include "interpose/runtime/use_count.h"

namespace truepeak::loaded_objects {
namespace {

constinit UseCount listings;
constinit UseCount forks;
// All forks of one process get the same ticket, so one variable serves concurrent forks.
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
  // Gives way to forks a few times at most, so that a stream of them cannot starve this thread.
  for (int attempt = 0; forks.any() && attempt < 3; ++attempt) {
    listings.Leave(ticket);
    forks.WaitForNone();
    ticket = listings.Enter();
  }
  dl_iterate_phdr(visit, argument);
  listings.Leave(ticket);
}

dl_phdr_info Program() {
  return FirstThat([](const dl_phdr_info&) { return true; }).value_or(dl_phdr_info{});
}

const char* PathWith(std::string_view part) {
  const auto object = FirstThat([&](const dl_phdr_info& one) {
    return std::string_view(one.dlpi_name).find(part) != part.npos;
  });
  return object ? object->dlpi_name : nullptr;
}

const Elf64_Phdr* SegmentAround(const dl_phdr_info& object, const void* address, uint32_t type) {
  for (const Elf64_Phdr& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    const AddressRange range{object.dlpi_addr + segment.p_vaddr, segment.p_memsz};
    if (segment.p_type == type && range.Contains(address)) return &segment;
  }
  return nullptr;
}

std::optional<dl_phdr_info> Search(const void* address) {
  return FirstThat([&](const dl_phdr_info& object) { return Holds(object, address); });
}

std::optional<dl_phdr_info> Around(const void* address) {
  std::optional<dl_phdr_info> around;
  if (FoundObject found; find_object != nullptr) {
    if (find_object(address, &found) != 0) return around;
    const Elf64_Ehdr& header = *found.start;
    // Nearly every file starts with its ELF and program headers. Any other needs Search().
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
  return Search(address);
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

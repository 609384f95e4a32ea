#include "interpose/pools/vtable_slots.h"

#include <sys/mman.h>

#include <optional>

#include "base/sys.h"
#include "interpose/core/loaded_objects.h"

namespace truepeak::pools {
namespace {

// The protection that the loader left the page of `address` with.
std::optional<int> ProtectionOf(const void* address) {
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  std::optional<int> protection;
  loaded_objects::Find([&](const dl_phdr_info& object) {
    bool relro = false;
    for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
      const uintptr_t start = object.dlpi_addr + segment.p_vaddr;
      const uintptr_t end = start + segment.p_memsz;
      if (wanted < start || wanted >= end) continue;
      // The loader protects only the whole pages of this range.
      relro |= segment.p_type == PT_GNU_RELRO && wanted < end - end % getpagesize();
      if (segment.p_type == PT_LOAD) {
        protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                     ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
      }
    }
    if (relro) protection = PROT_READ;
    return protection.has_value();
  });
  return protection;
}

}  // namespace

Vtable VtableOf(const Segment& library, const Elf64_Sym& symbol) {
  const Vtable vtable(reinterpret_cast<void**>(library.bias + symbol.st_value),
                      symbol.st_size / sizeof(void*));
  const bool is_loaded =
      vtable.size() > kVtableHeaderSlots && SegmentOf(&vtable.front()).Contains(&vtable.back());
  return is_loaded ? vtable : Vtable();
}

bool Overwrite(void** slot, void* function) {
  const std::optional<int> protection = ProtectionOf(slot);
  const size_t page_bytes = getpagesize();
  const uintptr_t page = reinterpret_cast<uintptr_t>(slot) / page_bytes * page_bytes;
  if (!protection || sys::Call(SYS_mprotect, page, page_bytes, *protection | PROT_WRITE) != 0) {
    return false;
  }
  __atomic_store_n(slot, function, __ATOMIC_RELEASE);
  sys::Call(SYS_mprotect, page, page_bytes, *protection);
  return true;
}

}  // namespace truepeak::pools

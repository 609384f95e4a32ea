#include "interpose/core/imports.h"

#include <sys/mman.h>

#include <algorithm>
#include <optional>

#include "base/sys.h"
#include "interpose/core/loaded_objects.h"

namespace truepeak {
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

Imports::Imports(void* library) {
  const auto* object = static_cast<const link_map*>(library);
  bias_ = object->l_addr;
  // The loader has turned the addresses in these entries into absolute ones.
  uintptr_t values[DT_NUM] = {};
  for (const Elf64_Dyn* entry = object->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag < DT_NUM) values[entry->d_tag] = entry->d_un.d_val;
  }
  symbols_ = reinterpret_cast<const Elf64_Sym*>(values[DT_SYMTAB]);
  names_ = reinterpret_cast<const char*>(values[DT_STRTAB]);
  const auto table = [&](int start, int size) {
    return std::span(reinterpret_cast<const Elf64_Rela*>(values[start]),
                     values[size] / sizeof(Elf64_Rela));
  };
  relocations_[0] = table(DT_JMPREL, DT_PLTRELSZ);
  relocations_[1] = table(DT_RELA, DT_RELASZ);
}

void** Imports::SlotOf(std::string_view name) const {
  for (const std::span<const Elf64_Rela> table : relocations_) {
    const auto found =
        std::ranges::find(table, name, [&](const Elf64_Rela& entry) { return NameOf(entry); });
    if (found != table.end()) return reinterpret_cast<void**>(bias_ + found->r_offset);
  }
  return nullptr;
}

bool Imports::Redirect(std::string_view name, void* function) const {
  bool redirected = false;
  for (const std::span<const Elf64_Rela> table : relocations_) {
    for (const Elf64_Rela& relocation : table) {
      if (name != NameOf(relocation)) continue;
      redirected = Overwrite(reinterpret_cast<void**>(bias_ + relocation.r_offset), function);
    }
  }
  return redirected;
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

}  // namespace truepeak

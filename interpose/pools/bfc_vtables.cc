#include "interpose/pools/bfc_vtables.h"

#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <optional>
#include <span>

#include "base/elf_symbols.h"
#include "base/sys.h"
#include "interpose/pools/bfc.h"

namespace truepeak::pools {
namespace {

using Vtable = std::span<void*>;

// An object points past the offset and the type information that its vtable starts with.
constexpr size_t kVtableHeaderSlots = 2;

// Where symbols are bound at load, our exports have already taken the slots.
bool IsBoundToUs(const Segment& code) {
  void* vtable = FindInLoadedLibrary(code.path, TRUEPEAK_BFC_VTABLE);
  Dl_info info;
  void* symbol = nullptr;
  if (vtable == nullptr || dladdr1(vtable, &info, &symbol, RTLD_DL_SYMENT) == 0 || !symbol) {
    return false;
  }
  const size_t slots = static_cast<const Elf64_Sym*>(symbol)->st_size / sizeof(void*);
  return std::ranges::count_if(Vtable(static_cast<void**>(vtable), slots), IsOurs) == 2;
}

// The protection that the loader left the page of `address` with.
std::optional<int> ProtectionOf(const void* address) {
  struct Search {
    uintptr_t address;
    std::optional<int> protection;
  } search{reinterpret_cast<uintptr_t>(address), std::nullopt};
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* argument) {
        auto& search = *static_cast<Search*>(argument);
        bool relro = false;
        for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
          const uintptr_t end = start + segment.p_memsz;
          if (search.address < start || search.address >= end) continue;
          // The loader protects only the whole pages of this range.
          relro |= segment.p_type == PT_GNU_RELRO && search.address < end - end % getpagesize();
          if (segment.p_type == PT_LOAD) {
            search.protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                                ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
          }
        }
        if (relro) search.protection = PROT_READ;
        return search.protection ? 1 : 0;
      },
      &search);
  return search.protection;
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

bool Hook(Vtable vtable, BfcMethods methods) {
  const auto slot_of = [&](auto function) {
    void* address = reinterpret_cast<void*>(function);
    const bool once = address != nullptr && std::ranges::count(vtable, address) == 1;
    return once ? &*std::ranges::find(vtable, address) : nullptr;
  };
  void** allocate = slot_of(methods.allocate);
  void** free = slot_of(methods.free);
  if (allocate == nullptr || free == nullptr || slot_of(methods.size) == nullptr) return false;
  if (slot_of(methods.statistics) == nullptr) methods.statistics = nullptr;
  if (slot_of(methods.memory_type) == nullptr) methods.memory_type = nullptr;
  // Frees first: one of a block that was never recorded does no harm.
  return RegisterBfcClass(&vtable[kVtableHeaderSlots], methods) &&
         Overwrite(free, reinterpret_cast<void*>(&BfcFree)) &&
         Overwrite(allocate, reinterpret_cast<void*>(&BfcAllocate));
}

// That of the allocator or of a subclass, such as TensorFlow's GPUBFCAllocator.
bool IsBfcVtable(const ElfSymbols& symbols, const Elf64_Sym& symbol) {
  if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF) return false;
  const std::string_view name = symbols.NameOf(symbol);
  return name.starts_with("_ZTVN") && name.ends_with("BFCAllocatorE");
}

}  // namespace

bool HookBfcVtables(const Segment& code) {
  if (IsBoundToUs(code)) return true;
  const ElfSymbols symbols(code.path[0] != '\0' ? code.path : "/proc/self/exe", ElfSymbols::kAll);
  std::optional<BfcMethods> methods;
  bool hooked = false;
  for (const Elf64_Sym& symbol : symbols.all()) {
    if (!IsBfcVtable(symbols, symbol)) continue;
    if (!methods) {
      methods = BfcMethods::From([&](const char* name) {
        const Elf64_Sym* method = symbols.Find(name);
        return method != nullptr ? reinterpret_cast<void*>(code.bias + method->st_value) : nullptr;
      });
    }
    // The file may have been replaced since it was loaded.
    const Vtable vtable(reinterpret_cast<void**>(code.bias + symbol.st_value),
                        symbol.st_size / sizeof(void*));
    if (vtable.size() > kVtableHeaderSlots && SegmentOf(&vtable.front()).Contains(&vtable.back())) {
      hooked |= Hook(vtable, *methods);
    }
  }
  return hooked;
}

}  // namespace truepeak::pools

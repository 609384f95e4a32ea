#include "interpose/frameworks/rmm/unlogged_pools.h"

#include <algorithm>
#include <atomic>
#include <string_view>

#include "base/elf_symbols.h"
#include "interpose/loader/loaded_objects.h"
#include "interpose/loader/symbols.h"

namespace truepeak::pools::rmm {
namespace {

// The code of some classes. RMM 26.10 has fewer than 100 functions for its pools and logs together.
class Functions {
 public:
  void Add(AddressRange code) {
    if (count_ == std::size(code_)) return;
    code_[count_] = code;
    ++count_;
  }

  bool empty() const { return count_ == 0; }

  bool HasOneOf(std::span<const uintptr_t> return_addresses) const {
    return std::ranges::any_of(std::span(code_, count_.load()), [&](const AddressRange& code) {
      return std::ranges::any_of(return_addresses, [&](uintptr_t address) {
        return code.Contains(reinterpret_cast<const void*>(address - 1));
      });
    });
  }

 private:
  AddressRange code_[256];
  std::atomic<size_t> count_ = 0;
};

constinit Functions pool_functions;
constinit Functions log_functions;

}  // namespace

void PrepareToFindUnloggedPools() {
  const auto library = loaded_objects::FirstThat([](const dl_phdr_info& object) {
    return std::string_view(object.dlpi_name).ends_with("/librmm.so");
  });
  if (!library) return;
  const ElfSymbols symbols(library->dlpi_name, ElfSymbols::kExported);
  for (const Elf64_Sym& symbol : symbols.all()) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    const std::string_view name = symbols.NameOf(symbol);
    const auto is_of = [&](std::string_view type) { return name.find(type) != name.npos; };
    const AddressRange code = {library->dlpi_addr + symbol.st_value, symbol.st_size};
    if (is_of("logging_resource_adaptor")) {
      log_functions.Add(code);
    } else if (is_of("pool_memory_resource") || is_of("arena_memory_resource") ||
               is_of("fixed_size_memory_resource")) {
      pool_functions.Add(code);
    }
  }
}

bool CanFindUnloggedPools() { return !pool_functions.empty() && !log_functions.empty(); }

bool IsUnloggedPool(std::span<const uintptr_t> callers) {
  return CanFindUnloggedPools() && pool_functions.HasOneOf(callers) &&
         !log_functions.HasOneOf(callers);
}

}  // namespace truepeak::pools::rmm

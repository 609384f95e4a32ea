#pragma once

#include <elf.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace truepeak {

// The functions that a library takes from others.
class Imports {
 public:
  // A handle from dlopen with RTLD_NOW.
  explicit Imports(void* library);

  // Where the library keeps the function's address, or null if it has no such import.
  void** SlotOf(std::string_view name) const;

  // Has the library call `function` instead. False if it has no such import.
  bool Redirect(std::string_view name, void* function) const;

 private:
  std::string_view NameOf(const Elf64_Rela& relocation) const {
    return names_ + symbols_[ELF64_R_SYM(relocation.r_info)].st_name;
  }

  uintptr_t bias_ = 0;
  const Elf64_Sym* symbols_ = nullptr;
  const char* names_ = nullptr;
  // Those of calls, and those of data.
  std::span<const Elf64_Rela> relocations_[2];
};

// Stores a pointer in a loaded file, and leaves the page's protection as it was. False if it could
// not be written.
bool Overwrite(void** slot, void* function);

}  // namespace truepeak

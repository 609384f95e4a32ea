#pragma once

#include <elf.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "interpose/arch/cpu.h"

namespace truepeak {

struct Import {
  const char* name;
  void** slot;
  // Such a slot may be filled only at the first call, and until then points into its own library.
  bool is_call;
  // The slot is a variable of the library's, which only starts out with the address.
  bool is_variable;
};

// The functions that a library takes from others.
class Imports {
 public:
  // A handle from dlopen.
  explicit Imports(void* library);

  // Where the library keeps the function's address, or null if it has no such import.
  void** SlotOf(std::string_view name) const;

  // Has the library call `function` instead. False if it has no such import.
  bool Redirect(std::string_view name, void* function) const;

  // Calls `visit(import)` for each place that holds the address of a symbol.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const std::span<const Elf64_Rela> table : relocations_) {
      for (const Elf64_Rela& entry : table) {
        const uint32_t type = ELF64_R_TYPE(entry.r_info);
        const bool is_call = type == arch::kCallRelocation;
        const bool is_variable = type == arch::kVariableRelocation && entry.r_addend == 0;
        if (is_call || is_variable || type == arch::kAddressRelocation) {
          visit(Import{names_ + symbols_[ELF64_R_SYM(entry.r_info)].st_name,
                       reinterpret_cast<void**>(bias_ + entry.r_offset), is_call, is_variable});
        }
      }
    }
  }

  bool has_constructors() const { return has_constructors_; }

 private:
  uintptr_t bias_ = 0;
  const Elf64_Sym* symbols_ = nullptr;
  const char* names_ = nullptr;
  // Those of calls, and those of data.
  std::span<const Elf64_Rela> relocations_[2];
  bool has_constructors_ = false;
};

// Our own definition, whichever the program uses; or null. Unlike dlsym, it is quick to miss.
void* FindOwnExport(std::string_view name);

// Stores a pointer in a loaded file, and leaves the page's protection as it was. False if it could
// not be written.
bool Overwrite(void** slot, void* function);

}  // namespace truepeak

#pragma once

#include <elf.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace truepeak {

// One symbol table of a 64-bit ELF file. It never allocates, and is empty if the file is missing,
// damaged or has no such table.
class ElfSymbols {
 public:
  enum Table : uint32_t { kExported = SHT_DYNSYM, kAll = SHT_SYMTAB };

  ElfSymbols(const char* path, Table table);
  ElfSymbols(const ElfSymbols&) = delete;
  ElfSymbols& operator=(const ElfSymbols&) = delete;
  ~ElfSymbols();

  std::span<const Elf64_Sym> all() const { return symbols_; }
  std::string_view NameOf(const Elf64_Sym& symbol) const;

  // The file's own definition of that name, or null.
  const Elf64_Sym* Find(std::string_view name) const;

  // Whether the file is linked with a shared library whose name passes the test. For kExported.
  bool NeedsLibrary(bool (*matches)(std::string_view name)) const;

 private:
  std::string_view NameAt(uint64_t offset) const;

  // Empty unless all of it is inside the file.
  template <typename Item>
  std::span<const Item> Items(uint64_t offset, uint64_t count) const;

  std::span<const char> file_;
  std::span<const Elf64_Sym> symbols_;
  std::span<const char> names_;
  std::span<const Elf64_Dyn> dynamic_;
};

}  // namespace truepeak

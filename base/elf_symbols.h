#pragma once

#include <elf.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

// The linker defines this at the ELF header of the executable or library that uses it.
// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): it is only declared.
extern "C" __attribute__((visibility("hidden"))) const Elf64_Ehdr __ehdr_start;

namespace truepeak {

// The symbols that may have this name, by a file's GNU hash table (DT_GNU_HASH), whose `words` may
// be damaged. Returns the index of the first, and the index after the last.
std::pair<size_t, size_t> GnuHashBucket(std::span<const uint32_t> words, std::string_view name);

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

  // For kExported: the dynamic section, and the text of an entry such as DT_NEEDED or DT_RUNPATH.
  std::span<const Elf64_Dyn> dynamic() const { return dynamic_; }
  std::string_view TextOf(const Elf64_Dyn& entry) const { return NameAt(entry.d_un.d_val); }

 private:
  std::string_view NameAt(uint64_t offset) const;

  // An array of `count` items at `offset` in the file; empty unless all of it is inside the file.
  template <typename Item>
  std::span<const Item> Items(uint64_t offset, uint64_t count) const;

  std::span<const char> file_;
  std::span<const Elf64_Sym> symbols_;
  std::span<const char> names_;
  std::span<const Elf64_Dyn> dynamic_;
  std::span<const uint32_t> hash_table_;
};

}  // namespace truepeak

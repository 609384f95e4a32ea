#include "base/elf_symbols.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/sys.h"

namespace truepeak {

template <typename Item>
std::span<const Item> ElfSymbols::Items(uint64_t offset, uint64_t count) const {
  if (offset > file_.size() || count > (file_.size() - offset) / sizeof(Item) ||
      offset % alignof(Item) != 0) {
    return {};
  }
  return {reinterpret_cast<const Item*>(file_.data() + offset), count};
}

ElfSymbols::ElfSymbols(const char* path, Table table) {
  const sys::Descriptor file(sys::Open(path, O_RDONLY | O_NONBLOCK));
  struct stat status {};
  if (!file.ok() || sys::Stat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const int64_t address =
      sys::Call(SYS_mmap, nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address < 0) return;
  file_ = {reinterpret_cast<const char*>(address), static_cast<size_t>(status.st_size)};

  const std::span<const Elf64_Ehdr> header = Items<Elf64_Ehdr>(0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_ident[EI_CLASS] != ELFCLASS64) {
    return;
  }
  const auto sections = Items<Elf64_Shdr>(header[0].e_shoff, header[0].e_shnum);
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type == SHT_DYNAMIC) {
      dynamic_ = Items<Elf64_Dyn>(section.sh_offset, section.sh_size / sizeof(Elf64_Dyn));
    }
    if (section.sh_type != table || section.sh_link >= sections.size()) continue;
    symbols_ = Items<Elf64_Sym>(section.sh_offset, section.sh_size / sizeof(Elf64_Sym));
    names_ = Items<char>(sections[section.sh_link].sh_offset, sections[section.sh_link].sh_size);
  }
}

ElfSymbols::~ElfSymbols() {
  if (!file_.empty()) sys::Call(SYS_munmap, file_.data(), file_.size());
}

std::string_view ElfSymbols::NameOf(const Elf64_Sym& symbol) const {
  return NameAt(symbol.st_name);
}

std::string_view ElfSymbols::NameAt(uint64_t offset) const {
  if (offset >= names_.size()) return {};
  const std::span<const char> rest = names_.subspan(offset);
  return {rest.data(), strnlen(rest.data(), rest.size())};
}

const Elf64_Sym* ElfSymbols::Find(std::string_view name) const {
  for (const Elf64_Sym& symbol : symbols_) {
    if (symbol.st_shndx != SHN_UNDEF && NameOf(symbol) == name) return &symbol;
  }
  return nullptr;
}

bool ElfSymbols::NeedsLibrary(bool (*matches)(std::string_view name)) const {
  return std::ranges::any_of(dynamic_, [&](const Elf64_Dyn& entry) {
    return entry.d_tag == DT_NEEDED && matches(NameAt(entry.d_un.d_val));
  });
}

}  // namespace truepeak

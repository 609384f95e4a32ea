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
    if (section.sh_type == SHT_GNU_HASH && table == kExported) {
      hash_table_ = Items<uint32_t>(section.sh_offset, section.sh_size / sizeof(uint32_t));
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

std::pair<size_t, size_t> GnuHashBucket(std::span<const uint32_t> words, std::string_view name) {
  // The table holds four header words (bucket count, first hashed symbol, Bloom filter size and
  // shift), the Bloom filter, each bucket's first symbol, and then one word for each symbol, which
  // is odd for the last symbol of a bucket.
  if (words.size() < 4 || words[0] == 0) return {};
  const uint64_t buckets = 4 + uint64_t{2} * words[2], chains = buckets + words[0];
  if (chains > words.size()) return {};
  uint32_t hash = 5381;
  for (const unsigned char c : name) hash = hash * 33 + c;
  const size_t first = words[buckets + hash % words[0]];
  for (size_t last = first; last >= words[1] && chains + last - words[1] < words.size(); ++last) {
    if (words[chains + last - words[1]] % 2 != 0) return {first, last + 1};
  }
  return {};
}

const Elf64_Sym* ElfSymbols::Find(std::string_view name) const {
  const auto [first, end] = hash_table_.empty() ? std::pair(size_t{0}, symbols_.size())
                                                : GnuHashBucket(hash_table_, name);
  for (size_t i = first; i < std::min(end, symbols_.size()); ++i) {
    const Elf64_Sym& symbol = symbols_[i];
    if (symbol.st_shndx != SHN_UNDEF && NameOf(symbol) == name) return &symbol;
  }
  return nullptr;
}

}  // namespace truepeak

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
    if (section.sh_type == SHT_GNU_HASH && table == kExported) ReadHashTable(section);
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

void ElfSymbols::ReadHashTable(const Elf64_Shdr& section) {
  // The number of buckets, the first hashed symbol, and the size and shift of a Bloom filter.
  constexpr uint64_t kHeaderWords = 4;
  const auto words = Items<uint32_t>(section.sh_offset, section.sh_size / sizeof(uint32_t));
  if (words.size() < kHeaderWords) return;
  const uint64_t buckets_start = kHeaderWords + uint64_t{2} * words[2];
  if (buckets_start + words[0] > words.size()) return;
  buckets_ = words.subspan(buckets_start, words[0]);
  chains_ = words.subspan(buckets_start + words[0]);
  first_hashed_ = words[1];
}

std::span<const Elf64_Sym> ElfSymbols::Candidates(std::string_view name) const {
  if (buckets_.empty()) return symbols_;
  uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<unsigned char>(c);
  const size_t first = buckets_[hash % buckets_.size()];
  if (first < first_hashed_) return {};
  for (size_t last = first; last < symbols_.size() && last - first_hashed_ < chains_.size();
       ++last) {
    if (chains_[last - first_hashed_] % 2 != 0) return symbols_.subspan(first, last + 1 - first);
  }
  return {};
}

const Elf64_Sym* ElfSymbols::Find(std::string_view name) const {
  for (const Elf64_Sym& symbol : Candidates(name)) {
    if (symbol.st_shndx != SHN_UNDEF && NameOf(symbol) == name) return &symbol;
  }
  return nullptr;
}

}  // namespace truepeak

#include "analysis/symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <span>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "analysis/symbols/function_names.h"
#include "base/sys.h"

namespace truepeak {
namespace {

// dwfl_build_id_find_debuginfo, unlike libdw's standard callback, never asks a debuginfod server.
constexpr Dwfl_Callbacks kCallbacks = {nullptr, dwfl_build_id_find_debuginfo,
                                       dwfl_offline_section_address, nullptr};

constexpr uint64_t kRegionBytes = 64 << 10;
constexpr uint64_t kLargestFunctionBytes = 64 << 20;

template <typename Value>
using Malloced = std::unique_ptr<Value, decltype([](void* block) { std::free(block); })>;

std::string DebugPath(const std::string& build_id) {
  const std::string hex = absl::BytesToHexString(build_id);
  return absl::StrCat("/usr/lib/debug/.build-id/", hex.substr(0, 2), "/", hex.substr(2), ".debug");
}

std::string NameOf(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  for (const int name : {DW_AT_linkage_name, DW_AT_name}) {
    const char* text = dwarf_formstring(dwarf_attr_integrate(&function, name, &attribute));
    if (text != nullptr) return ShortFunctionName(text);
  }
  return "";
}

Dwarf_Word NumberOf(Dwarf_Die& entry, int name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return value;
}

void SetLine(Dwarf_Die& unit, const char* file, uint64_t line, symbols::Place& place) {
  if (file == nullptr) return;
  Dwarf_Attribute attribute;
  const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
  place.set_file(
      (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal());
  place.set_line(line);
}

// The inlined calls around an address, innermost first.
std::vector<Dwarf_Die> InlinedAt(Dwarf_Die& unit, uint64_t address) {
  Dwarf_Die* found = nullptr;
  int count = dwarf_getscopes(&unit, address, &found);
  const Malloced<Dwarf_Die> lexical(found);
  if (count <= 0) return {};
  // dwarf_getscopes leads to an inlined function's definition, dwarf_getscopes_die to its caller.
  found = nullptr;
  count = dwarf_getscopes_die(lexical.get(), &found);
  const Malloced<Dwarf_Die> physical(found);
  std::vector<Dwarf_Die> inlined;
  for (Dwarf_Die& scope : std::span(found, std::max(count, 0))) {
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) inlined.push_back(scope);
  }
  return inlined;
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::Open(const CodeFile& wanted) {
  std::vector<std::string> paths;
  if (!wanted.build_id.empty()) {
    paths = {wanted.path, DebugPath(wanted.build_id)};
  } else if (IsUnchanged(wanted)) {
    paths = {wanted.path};
  }
  for (const std::string& path : paths) {
    if (std::error_code error; !std::filesystem::is_regular_file(path, error)) continue;
    std::unique_ptr<ElfFile> file(new ElfFile(path));
    if (file->module_ == nullptr || file->BuildId() != wanted.build_id) continue;
    file->ReadSymbols();
    return file;
  }
  return nullptr;
}

ElfFile::ElfFile(const std::string& path) : session_(dwfl_begin(&kCallbacks)) {
  if (session_ == nullptr) return;
  // With no bias, libdw's addresses are the file's own.
  module_ = dwfl_report_elf(session_, path.c_str(), path.c_str(), -1, 0, /*add_p_vaddr=*/true);
  dwfl_report_end(session_, nullptr, nullptr);
}

ElfFile::~ElfFile() { dwfl_end(session_); }

std::string ElfFile::BuildId() const {
  const unsigned char* bytes = nullptr;
  GElf_Addr address = 0;
  const int size = dwfl_module_build_id(module_, &bytes, &address);
  return size > 0 ? std::string(bytes, bytes + size) : "";
}

void ElfFile::ReadSymbols() {
  if (ReadOwnSymbolTable()) return;
  const int count = dwfl_module_getsymtab(module_);
  for (int i = 0; i < count; ++i) {
    GElf_Sym symbol;
    GElf_Addr start = 0;
    const char* name =
        dwfl_module_getsym_info(module_, i, &symbol, &start, nullptr, nullptr, nullptr);
    if (name != nullptr) AddSymbol(symbol, start, name);
  }
}

// Reads .symtab directly, or returns false. For PyTorch's libraries, libdw's symbol-by-symbol
// interface would add 1% to a short run.
bool ElfFile::ReadOwnSymbolTable() {
  GElf_Addr bias = 0;
  Elf* elf = dwfl_module_getelf(module_, &bias);
  if (gelf_getclass(elf) != ELFCLASS64) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    const Elf64_Shdr* header = elf64_getshdr(section);
    if (header == nullptr || header->sh_type != SHT_SYMTAB) continue;
    const Elf_Data* table = elf_getdata(section, nullptr);
    const Elf_Data* strings = elf_getdata(elf_getscn(elf, header->sh_link), nullptr);
    if (table == nullptr || strings == nullptr || strings->d_buf == nullptr) return false;
    const std::string_view names(static_cast<const char*>(strings->d_buf), strings->d_size);
    if (!names.ends_with('\0')) return false;
    for (const Elf64_Sym& symbol : std::span(static_cast<const Elf64_Sym*>(table->d_buf),
                                             table->d_size / sizeof(Elf64_Sym))) {
      if (symbol.st_name >= names.size()) continue;
      AddSymbol(symbol, symbol.st_value + bias, names.data() + symbol.st_name);
    }
    return true;
  }
  return false;
}

void ElfFile::AddSymbol(const Elf64_Sym& symbol, uint64_t start, const char* name) {
  const uint64_t end = start + std::min(symbol.st_size, kLargestFunctionBytes);
  if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || end <= start) return;
  for (uint64_t region = start / kRegionBytes; region <= (end - 1) / kRegionBytes; ++region) {
    symbols_[region].push_back({start, end, name});
  }
}

std::string ElfFile::FunctionAt(uint64_t address) const {
  const auto region = symbols_.find(address / kRegionBytes);
  if (region == symbols_.end()) return "";
  const Symbol* innermost = nullptr;
  for (const Symbol& symbol : region->second) {
    if (address < symbol.start || address >= symbol.end) continue;
    if (innermost == nullptr || symbol.start >= innermost->start) innermost = &symbol;
  }
  return innermost != nullptr ? ShortFunctionName(innermost->name) : "";
}

symbols::Places ElfFile::Resolve(uint64_t address, bool with_lines) const {
  symbols::Places places;
  places.add_places()->set_function(FunctionAt(address));
  if (with_lines) AddLines(address, places);
  return places;
}

void ElfFile::AddLines(uint64_t address, symbols::Places& places) const {
  Dwarf_Addr bias = 0;
  // Clang writes no index of addresses, which dwfl_module_addrdie would need.
  Dwarf_Die* unit = dwfl_module_nextcu(module_, nullptr, &bias);
  while (unit != nullptr && dwarf_haspc(unit, address - bias) != 1) {
    unit = dwfl_module_nextcu(module_, unit, &bias);
  }
  Dwarf_Files* files = nullptr;
  if (unit == nullptr || dwarf_getsrcfiles(unit, &files, nullptr) != 0) return;

  symbols::Place* place = places.mutable_places(0);
  std::vector<Dwarf_Die> inlined = InlinedAt(*unit, address - bias);
  std::ranges::reverse(inlined);
  for (Dwarf_Die& call : inlined) {
    const char* file = dwarf_filesrc(files, NumberOf(call, DW_AT_call_file), nullptr, nullptr);
    SetLine(*unit, file, NumberOf(call, DW_AT_call_line), *place);
    place = places.add_places();
    place->set_function(NameOf(call));
  }
  Dwarf_Line* line = dwarf_getsrc_die(unit, address - bias);
  if (int number = 0; line != nullptr && dwarf_lineno(line, &number) == 0) {
    SetLine(*unit, dwarf_linesrc(line, nullptr, nullptr), number, *place);
  }
}

bool IsUnchanged(const CodeFile& file) {
  struct stat status {};
  return stat(file.path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         static_cast<uint64_t>(status.st_size) == file.size_bytes &&
         sys::ModifiedNs(status) == file.modified_ns;
}

}  // namespace truepeak

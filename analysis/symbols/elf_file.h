#pragma once

#include <elf.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/symbols/definitions.h"
#include "proto/symbols.pb.h"

struct Dwfl;
struct Dwfl_Module;

namespace truepeak {

// The symbols and lines of one executable or library, through libdw.
class ElfFile {
 public:
  // Opens the file at `wanted.path` if it has the same build id, and otherwise looks for the id in
  // /usr/lib/debug. Returns null if neither is there. The network is never used.
  static std::unique_ptr<ElfFile> Open(const CodeFile& wanted);

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  // Line numbers are optional, since reading them can take seconds in a large library.
  symbols::Places Resolve(uint64_t address, bool with_lines) const;

 private:
  struct Symbol {
    uint64_t start;
    uint64_t end;
    const char* name;
  };

  explicit ElfFile(const std::string& path);
  std::string BuildId() const;
  void ReadSymbols();
  bool ReadOwnSymbolTable();
  void AddSymbol(const Elf64_Sym& symbol, uint64_t start, const char* name);
  std::string FunctionAt(uint64_t address) const;
  void AddLines(uint64_t address, symbols::Places& places) const;

  Dwfl* session_;
  Dwfl_Module* module_ = nullptr;
  // The symbols that touch each 64 KiB of addresses. libdw's lookup would scan the whole table.
  absl::flat_hash_map<uint64_t, std::vector<Symbol>> symbols_;
};

// Whether `file` is a regular file with the size and time of modification that it had in the run.
bool IsUnchanged(const CodeFile& file);

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace truepeak {

// Writes a Python pickle of protocol 4, of plain data only: reading it runs no code. Values are
// written in order, and a dict takes its keys and values by turns:
//
//   BeginDict(); Text("sizes"); BeginList(); Integer(512); End(); End();   // {"sizes": [512]}
class PickleWriter {
 public:
  PickleWriter();

  void Integer(int64_t value);
  // `text` must be UTF-8. Each distinct text is stored once.
  void Text(std::string_view text);
  // A tuple.
  void Pair(int64_t first, int64_t second);
  void BeginList();
  void BeginDict();
  // Ends the innermost list or dict.
  void End();

  // Call after a value, to be able to Repeat it. The reader then has one object in both places.
  uint32_t Remember();
  void Repeat(uint32_t remembered);

  std::string Finish() &&;

 private:
  struct Container {
    bool is_list;
    size_t value_count = 0;
  };

  void BeginValue();
  void AddInteger(int64_t value);
  void AddLittleEndian(uint64_t value, size_t size_bytes);

  std::string bytes_;
  std::vector<Container> open_;
  absl::flat_hash_map<std::string, uint32_t> texts_;
  uint32_t remembered_count_ = 0;
};

}  // namespace truepeak

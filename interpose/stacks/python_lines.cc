#include "interpose/stacks/python_objects.h"

namespace truepeak::stacks::python {
namespace {

// Python 3.10's table: pairs of bytes, each a length of code and a change of line.
int LineFromPairs(std::string_view table, int line, int64_t instruction) {
  constexpr int kNoLine = -128;
  for (size_t i = 0; i + 1 < table.size() && instruction >= 0; i += 2) {
    if (const auto change = static_cast<int8_t>(table[i + 1]); change != kNoLine) line += change;
    instruction -= static_cast<uint8_t>(table[i]);
  }
  return line;
}

// Python's varint: six bits a byte, the lowest first. The sign is the lowest bit of the whole.
int SignedVarint(std::string_view bytes) {
  uint32_t value = 0;
  for (size_t i = 0; i < bytes.size() && i < 5; ++i) {
    value |= (bytes[i] & 0x3fU) << (6 * i);
    if ((bytes[i] & 0x40) == 0) break;
  }
  return static_cast<int>(value >> 1) * ((value & 1) != 0 ? -1 : 1);
}

// The table from 3.11 on. Only an entry's first byte has its top bit set, with a form and a length.
int LineFromLocations(std::string_view table, int line, int64_t instruction) {
  for (; !table.empty() && instruction >= 0; table.remove_prefix(1)) {
    const auto head = static_cast<uint8_t>(table.front());
    if (head < 0x80) continue;
    const int form = head >> 3 & 0xf;
    if (form == 11 || form == 12) line += form - 10;
    if (form == 13 || form == 14) line += SignedVarint({table.data() + 1, table.size() - 1});
    instruction -= 2 * ((head & 7) + 1);
  }
  return line;
}

}  // namespace

int LineOf(int minor_version, std::string_view table, int first_line, int64_t instruction) {
  return (minor_version == 10 ? LineFromPairs : LineFromLocations)(table, first_line, instruction);
}

}  // namespace truepeak::stacks::python

#include "interpose/stacks/python_objects.h"

#include "interpose/stacks/definitions.h"

namespace truepeak::stacks::python {
namespace {

void AppendUtf8(uint32_t point, Objects::Text& text) {
  char bytes[4];
  const bool is_escaped_byte = point >= 0xdc80 && point <= 0xdcff;
  const size_t size = point < 0x80 || is_escaped_byte ? 1
                      : point < 0x800                 ? 2
                      : point < 0x10000               ? 3
                                                      : 4;
  for (size_t i = size - 1; i > 0; --i, point >>= 6)
    bytes[i] = static_cast<char>(0x80 | (point & 0x3f));
  bytes[0] = static_cast<char>(size == 1 ? point : point | 0xff00 >> size);
  text << std::string_view(bytes, size);
}

}  // namespace

std::pair<std::string_view, size_t> Objects::Characters(const void* string) const {
  const uint32_t state = FieldAt<uint32_t>(string, header_ + 16) >> layout_.string_kind_bit;
  const size_t width = state & 7;
  const bool is_compact = (state & 8) != 0, is_ascii = (state & 16) != 0;
  if (!is_compact || width == 0 || width > 4) return {"", 1};
  // 3.12 dropped the fields for a wchar_t copy.
  const int fields = layout_.minor_version < 12 ? (is_ascii ? 32 : 56) : (is_ascii ? 24 : 40);
  return {{static_cast<const char*>(string) + header_ + fields,
           FieldAt<size_t>(string, header_) * width},
          width};
}

uint64_t Objects::HashOfString(const void* string) const {
  const auto cached = FieldAt<int64_t>(string, header_ + 8);
  return cached != -1 ? cached : HashOf(Characters(string).first);
}

void Objects::CopyString(const void* string, Text& text) const {
  const auto [characters, width] = Characters(string);
  text.Clear();
  for (size_t at = 0; at < characters.size() && !text.overflowed(); at += width) {
    uint32_t point = 0;
    std::memcpy(&point, characters.data() + at, width);
    AppendUtf8(point, text);
  }
}

}  // namespace truepeak::stacks::python

#include "proto/message_writer.h"

#include <algorithm>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include "base/utf8.h"

namespace truepeak {
namespace {

using protozero::pbf_wire_type;

// A two-byte tag and the longest varint.
constexpr size_t kMaxFieldOverhead = 2 + protozero::max_varint_length;

size_t WriteField(char* out, uint32_t number, pbf_wire_type type, uint64_t value_or_length) {
  const int tag = protozero::add_varint_to_buffer(out, number << 3 | static_cast<uint32_t>(type));
  return tag + protozero::add_varint_to_buffer(out + tag, value_or_length);
}

}  // namespace

MessageWriter& MessageWriter::Uint(uint32_t number, uint64_t value) {
  if (room() < kMaxFieldOverhead) return *this;
  size_ += WriteField(buffer_.data() + size_, number, pbf_wire_type::varint, value);
  return *this;
}

MessageWriter& MessageWriter::Bytes(uint32_t number, std::string_view value) {
  if (room() < kMaxFieldOverhead + value.size()) return *this;
  size_ +=
      WriteField(buffer_.data() + size_, number, pbf_wire_type::length_delimited, value.size());
  std::copy(value.begin(), value.end(), buffer_.data() + size_);
  size_ += value.size();
  return *this;
}

MessageWriter& MessageWriter::Text(uint32_t number, std::string_view value) {
  if (room() < kMaxFieldOverhead) return *this;
  const size_t length = std::min(value.size(), room() - kMaxFieldOverhead);
  Bytes(number, {value.data(), length});
  for (std::span<char> rest = buffer_.subspan(size_ - length, length); !rest.empty();) {
    const size_t character = Utf8CharacterLength({rest.data(), rest.size()});
    if (character == 0) rest[0] = '?';
    rest = rest.subspan(std::max<size_t>(character, 1));
  }
  return *this;
}

}  // namespace truepeak

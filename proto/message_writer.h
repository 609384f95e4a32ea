#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace truepeak {

// Writes protobuf fields into memory that the caller owns. It never allocates or overruns, and the
// message is always valid: text that does not fit is cut, and any other field is left out.
class MessageWriter {
 public:
  explicit MessageWriter(std::span<char> buffer) : buffer_(buffer) {}

  MessageWriter& Uint(uint32_t number, uint64_t value);
  MessageWriter& Bytes(uint32_t number, std::string_view value);
  // Bytes that are not UTF-8 become '?': protobuf's parsers refuse them.
  MessageWriter& Text(uint32_t number, std::string_view value);

  std::string_view view() const { return {buffer_.data(), size_}; }

 private:
  size_t room() const { return buffer_.size() - size_; }

  std::span<char> buffer_;
  size_t size_ = 0;
};

}  // namespace truepeak

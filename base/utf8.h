#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace truepeak {

// The length of the character that a nonempty `text` starts with, or 0 if it is ill-formed.
constexpr size_t Utf8CharacterLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kSmallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

// Calls `take(byte)` for each byte of a character's UTF-8 form. wcrtomb would depend on the locale.
constexpr void EncodeUtf8(uint32_t code, auto take) {
  constexpr uint8_t kLeadBits[] = {0x00, 0xc0, 0xe0, 0xf0};
  int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  take(static_cast<char>(kLeadBits[following] | code >> 6 * following));
  while (following-- > 0) take(static_cast<char>(0x80 | (code >> 6 * following & 0x3f)));
}

}  // namespace truepeak

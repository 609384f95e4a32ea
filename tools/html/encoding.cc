#include "tools/html/encoding.h"

#include <algorithm>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "tools/writers/words.h"

namespace truepeak::html {

std::string Pack(const Column& column) {
  // Far beyond any real size or time, and it keeps a damaged trace from overflowing a difference.
  constexpr int64_t kLimit = int64_t{1} << 60;
  const auto at = [&](size_t i) { return std::clamp(column[i], -kLimit, kLimit); };
  const auto difference_at = [&](size_t i) { return at(i) - (i > 0 ? at(i - 1) : 0); };
  std::string bytes;
  for (size_t i = 0; i < column.size();) {
    const int64_t difference = difference_at(i);
    uint64_t repeats = 0;
    while (++i < column.size() && difference_at(i) == difference) ++repeats;
    const auto magnitude = static_cast<uint64_t>(std::abs(difference));
    protozero::add_varint_to_buffer(
        &bytes, magnitude * 4 + (difference < 0 ? 1 : 0) + (repeats > 0 ? 2 : 0));
    if (repeats > 0) protozero::add_varint_to_buffer(&bytes, repeats);
  }
  return absl::Base64Escape(bytes);
}

std::string PageText(std::string_view text, size_t max_bytes) {
  return Shorten(Printable(text), max_bytes);
}

std::string Serialize(const Json& json) {
  return absl::StrReplaceAll(json.dump(), {{"<", "\\u003c"}});
}

}  // namespace truepeak::html

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace truepeak {

// A NUL-terminated string that never allocates. Text that does not fit sets overflowed().
template <size_t kCapacity>
class FixedString {
 public:
  constexpr FixedString() = default;

  FixedString& operator<<(std::string_view text) {
    for (const char c : text) {
      overflowed_ = size_ >= kCapacity - 1;
      if (overflowed_) break;
      data_[size_++] = c;
      data_[size_] = '\0';
    }
    return *this;
  }

  FixedString& operator<<(uint64_t number) {
    char digits[20];
    size_t start = sizeof digits;
    do {
      digits[--start] = static_cast<char>('0' + number % 10);
      number /= 10;
    } while (number != 0);
    return *this << std::string_view(digits + start, sizeof digits - start);
  }

  FixedString& Clear() {
    size_ = 0;
    overflowed_ = false;
    data_[0] = '\0';
    return *this;
  }

  const char* c_str() const { return data_; }
  std::string_view view() const { return {data_, size_}; }
  bool empty() const { return size_ == 0; }
  bool overflowed() const { return overflowed_; }

 private:
  size_t size_ = 0;
  bool overflowed_ = false;
  char data_[kCapacity] = {};
};

using Path = FixedString<4096>;

// Removes and returns the part of `text` before the first of `separators`.
inline std::string_view TakeUntil(std::string_view& text, std::string_view separators) {
  const size_t length = std::min(text.find_first_of(separators), text.size());
  const std::string_view head(text.data(), length);
  text.remove_prefix(std::min(length + 1, text.size()));
  return head;
}

inline std::string_view Basename(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

}  // namespace truepeak

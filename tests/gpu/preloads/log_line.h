#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "base/fixed_string.h"

namespace gpu {

// One argument of a driver call, without its type.
struct Argument {
  enum class Kind { kNumber, kText, kPointee };

  template <typename T>
  static Argument Of(T value) {
    using Pointee = std::remove_pointer_t<T>;
    if constexpr (!std::is_pointer_v<T>) {
      return {Kind::kNumber, static_cast<uint64_t>(value)};
    } else if constexpr (std::is_same_v<Pointee, const char>) {
      return {Kind::kText, reinterpret_cast<uintptr_t>(value)};
    } else if constexpr (!std::is_same_v<Pointee, char> && requires { sizeof(Pointee[1]); }) {
      return {Kind::kPointee, reinterpret_cast<uintptr_t>(value), sizeof(Pointee[1])};
    } else {
      // A handle, or a buffer of unknown length.
      return {Kind::kNumber, reinterpret_cast<uintptr_t>(value)};
    }
  }

  Kind kind;
  uint64_t value;
  size_t pointee_bytes = 0;
};

// One JSON object of the call log. It never allocates, since the recorder calls the driver from
// places where the program's heap may not be used.
class LogLine {
 public:
  LogLine& Add(std::string_view key, uint64_t number);

  // A null `text` is written as null.
  LogLine& AddText(std::string_view key, const char* text);

  // Each argument is a number, a text, null, or the bytes that it points at now, in hexadecimal.
  LogLine& AddArguments(std::string_view key, std::span<const Argument> arguments);

  // Appends the line to $GPU_CHECK_CALL_LOG/PID.jsonl.
  void Write();

 private:
  void PutKey(std::string_view key);
  void PutText(const char* text);
  void PutArgument(const Argument& argument);

  truepeak::FixedString<4096> text_;
};

}  // namespace gpu

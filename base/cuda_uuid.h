#pragma once

#include <span>

#include "base/fixed_string.h"

namespace truepeak {

// A device's UUID, as nvidia-smi prints it.
inline FixedString<48> CudaUuidText(std::span<const char, 16> bytes) {
  constexpr char kDigits[] = "0123456789abcdef";
  FixedString<48> text;
  text << "GPU";
  for (size_t i = 0; i < bytes.size(); ++i) {
    const bool starts_a_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    const char digits[] = {kDigits[bytes[i] >> 4 & 15], kDigits[bytes[i] & 15], '\0'};
    text << (starts_a_group ? "-" : "") << digits;
  }
  return text;
}

}  // namespace truepeak

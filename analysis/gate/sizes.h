#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

// Amounts as people type them. An error quotes the text, and says what would be read.
namespace truepeak::gate {

// "10GiB", "10 GB", "1.5g". kB to TB are decimal; KiB, Ki and k to TiB, Ti and t are binary.
absl::StatusOr<int64_t> ParseSize(const std::string& text);

// How far a figure may rise: a share of it, or a size. One of the two is 0.
struct Tolerance {
  double percent = 0;
  int64_t bytes = 0;
  // As it was typed.
  std::string text;
};

// "2%", or a size with its unit.
absl::StatusOr<Tolerance> ParseTolerance(const std::string& text);

// The largest size that is read. Sums of a few such sizes cannot overflow.
inline constexpr int64_t kMaxSizeBytes = int64_t{1} << 60;

}  // namespace truepeak::gate

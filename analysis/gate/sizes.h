#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

// Parses sizes as people type them. An error quotes the text, and gives examples of valid input.
namespace truepeak::gate {

// "10GiB", "10 GB", "1.5g". kB to TB are decimal; KiB, Ki and k to TiB, Ti and t are binary.
absl::StatusOr<int64_t> ParseSize(const std::string& text);

// How far a figure may rise: by a share of itself, or by a size. Either `percent` or `bytes` is 0.
struct Tolerance {
  double percent = 0;
  int64_t bytes = 0;
  std::string text;  // As it was typed.
};

// "2%", or a size with its unit.
absl::StatusOr<Tolerance> ParseTolerance(const std::string& text);

// The largest size that is read. Sums of a few such sizes cannot overflow.
inline constexpr int64_t kMaxSizeBytes = int64_t{1} << 60;

}  // namespace truepeak::gate

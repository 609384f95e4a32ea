#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Sizes and durations as people type them.
namespace truepeak {

struct Amount {
  double number = 0;
  bool has_point = false;
  // Points into the text.
  std::string_view unit;
};

// "1.5 GiB". Space around either part is ignored.
std::optional<Amount> SplitAmount(std::string_view text);

// kB to TB are decimal; KiB, Ki and k to TiB, Ti and t are binary. Case does not matter.
std::optional<double> BytesIn(std::string_view unit);

inline constexpr uint64_t kLeastSizeLimitBytes = uint64_t{1} << 20;
inline constexpr uint64_t kDefaultSizeLimitBytes = uint64_t{2} << 30;

// The value of --max-size: a size of at least 1 MiB, or "none", which is UINT64_MAX.
std::optional<uint64_t> ParseSizeLimit(std::string_view text);

inline constexpr std::string_view kClockStepsPrefix = "every:";

// The nanoseconds in a value of --steps such as "every:1.5s": from 10 ms to a year.
std::optional<uint64_t> ParseStepInterval(std::string_view text);

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Sizes and durations as people type them.
namespace truepeak {

struct Amount {
  double number = 0;
  bool has_point = false;
  // Points into the text that was split.
  std::string_view unit;
};

// Splits a text such as "1.5 GiB" into number and unit. Space around either part is ignored.
std::optional<Amount> SplitAmount(std::string_view text);

// The bytes in a unit, of any case. kB to TB are decimal; KiB, Ki, k and so on are binary.
std::optional<double> BytesIn(std::string_view unit);

inline constexpr uint64_t kLeastSizeLimitBytes = uint64_t{1} << 20;
inline constexpr uint64_t kDefaultSizeLimitBytes = uint64_t{2} << 30;

// The value of --max-size: a size of at least 1 MiB, or "none", which is UINT64_MAX.
std::optional<uint64_t> ParseSizeLimit(std::string_view text);

inline constexpr std::string_view kClockStepsPrefix = "every:";

// The nanoseconds in a value of --steps such as "every:1.5s": from 10 ms to a year.
std::optional<uint64_t> ParseStepInterval(std::string_view text);

}  // namespace truepeak

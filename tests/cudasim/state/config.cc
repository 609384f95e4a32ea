#include "state/config.h"

#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "state/cards.h"

namespace cudasim {
namespace {

constexpr std::uint64_t kGiB = std::uint64_t{1} << 30;

std::optional<std::uint64_t> ReadNumber(const char* name, std::uint64_t fallback,
                                        std::uint64_t most) {
  const char* text = std::getenv(name);
  if (text == nullptr) return fallback;
  const char* end = text + std::strlen(text);
  std::uint64_t value = 0;
  const auto [stop, error] = std::from_chars(text, end, value);
  if (error == std::errc() && stop == end && value <= most) return value;
  std::fprintf(stderr, "cudasim: %s is '%s'; give a whole number from 0 to %" PRIu64 "\n", name,
               text, most);
  return std::nullopt;
}

}  // namespace

std::optional<Config> ConfigFromEnvironment() {
  const auto count = ReadNumber("CUDASIM_DEVICE_COUNT", /*fallback=*/1, /*most=*/64);
  const auto bytes =
      ReadNumber("CUDASIM_DEVICE_BYTES", /*fallback=*/16 * kGiB, /*most=*/256 * kGiB);
  if (!count || !bytes) return std::nullopt;
  const auto card_count = static_cast<int>(*count);
  return Config{.card_count = card_count,
                .device_bytes = *bytes,
                .visible_cards = VisibleCards(card_count, std::getenv("CUDA_VISIBLE_DEVICES"))};
}

}  // namespace cudasim

#include "nvml/settings.h"

#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace cudasim::nvml {
namespace {

std::optional<std::uint64_t> ReadNumber(const char* name, std::uint64_t fallback) {
  const char* variable = std::getenv(name);
  if (variable == nullptr) return fallback;
  const std::string_view text = variable;
  std::uint64_t value = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && stop == text.end()) return value;
  std::fprintf(stderr, "cudasim: %s is '%s'; give a whole number\n", name, variable);
  return std::nullopt;
}

std::optional<Listing> ReadListing() {
  // In the order of Listing.
  constexpr std::array<std::string_view, 7> kNames = {"own",     "foreign", "hidden", "zero",
                                                      "unknown", "denied",  "mps"};
  const char* text = std::getenv("CUDASIM_NVML_LISTING");
  if (text == nullptr) return Listing::kOwn;
  for (std::size_t index = 0; index < kNames.size(); ++index) {
    if (kNames[index] == text) return static_cast<Listing>(index);
  }
  std::fprintf(stderr,
               "cudasim: CUDASIM_NVML_LISTING is '%s'; give own, foreign, hidden, zero, unknown, "
               "denied or mps\n",
               text);
  return std::nullopt;
}

}  // namespace

std::optional<Settings> SettingsFromEnvironment() {
  const auto cards = ReadNumber("CUDASIM_DEVICE_COUNT", 1);
  const auto bytes = ReadNumber("CUDASIM_DEVICE_BYTES", std::uint64_t{16} << 30);
  const auto listing = ReadListing();
  const auto neighbours = ReadNumber("CUDASIM_NVML_NEIGHBOURS", 0);
  const auto card_memory = ReadNumber("CUDASIM_NVML_CARD_MEMORY", 1);
  const auto query_ms = ReadNumber("CUDASIM_NVML_QUERY_MS", 0);
  if (!cards || !bytes || !listing || !neighbours || !card_memory || !query_ms) return std::nullopt;
  return Settings{.card_count = static_cast<unsigned int>(*cards),
                  .card_bytes = *bytes,
                  .listing = *listing,
                  .neighbour_count = static_cast<unsigned int>(*neighbours),
                  .has_card_memory = *card_memory != 0,
                  .logs_queries = std::getenv("CUDASIM_NVML_LOG") != nullptr,
                  .query_time = std::chrono::milliseconds(*query_ms)};
}

}  // namespace cudasim::nvml

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace cudasim {

// The simulated machine.
struct Config {
  int card_count = 0;
  std::uint64_t device_bytes = 0;
  std::vector<int> visible_cards;  // By device ordinal.
};

// Reads CUDA_VISIBLE_DEVICES and the CUDASIM_* variables. If one of the latter is malformed, says
// so on stderr and returns nothing.
std::optional<Config> ConfigFromEnvironment();

}  // namespace cudasim

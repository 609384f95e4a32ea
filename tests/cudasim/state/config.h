#pragma once

#include <cstdint>
#include <optional>

namespace cudasim {

// The simulated machine.
struct Config {
  int device_count = 0;
  std::uint64_t device_bytes = 0;
};

// Reads the CUDASIM_* variables. If one is malformed, says so on stderr and returns nothing.
std::optional<Config> ConfigFromEnvironment();

}  // namespace cudasim

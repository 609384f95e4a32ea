// The simulated driver's own account of its memory: the reference that tests compare a recording
// with. A program that loads the driver with dlopen finds these functions with dlsym.

#pragma once

#include <cstdint>

namespace cudasim {

enum class Kind : std::uint8_t { kDevice, kManaged, kPinned };

// In place of an ordinal: the sum over all devices, whose peak is the peak of the sum.
inline constexpr int kAllDevices = -1;

// Requested bytes over the current window. The first window opens when the driver is loaded.
struct Usage {
  std::uint64_t start_bytes = 0;
  std::uint64_t peak_bytes = 0;
  std::uint64_t current_bytes = 0;

  bool operator==(const Usage&) const = default;
};

}  // namespace cudasim

extern "C" {

// Starts every figure's window again from its current value.
void cudasim_begin_window();

// Managed and pinned memory count under the device of the context that asked for them.
cudasim::Usage cudasim_usage(int device, cudasim::Kind kind);
}

#pragma once

#include <cstdint>

namespace truepeak {

// Set in the id of a pool that reports its blocks through truepeak.h. That keeps it apart from the
// frameworks' pools, whatever the program passes.
inline constexpr uint64_t kReportedPoolBit = uint64_t{1} << 63;

}  // namespace truepeak

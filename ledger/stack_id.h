#pragma once

#include <cstdint>

namespace truepeak {

// Names a stack within one trace.
using StackId = uint32_t;

inline constexpr StackId kNoStack = 0;
// Stands for the driver, which decides for itself when its memory pools grow. No trace uses it.
inline constexpr StackId kCudaPools = UINT32_MAX;

}  // namespace truepeak

#pragma once

#include <cstdint>

#include "proto/buffers.h"

// Samples ride on the program's own events, so the recorder needs no thread.
namespace truepeak {

// About 10 ms with the TSC, and 4 ms without.
inline constexpr uint64_t kSampleIntervalTicks = uint64_t{1} << 22;

void StartSampler();

// Appends a Sample event: both clocks, and RSS.
void AppendSample(Slot& slot);

}  // namespace truepeak

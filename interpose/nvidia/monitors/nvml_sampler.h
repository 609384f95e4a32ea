#pragma once

#include <cstdint>
#include <string_view>

#include "interpose/nvidia/monitors/budget.h"

// Samples what nvidia-smi would show, on the program's own threads.
namespace truepeak::monitors::nvml {

// Adds a device to the samples. NVML is not loaded until there is one.
void Watch(uint32_t ordinal, std::string_view uuid);

// Around a driver call that may take or give back memory, and the recording of it. A sample from
// between the two would not match cudaN.driver, and is not taken.
void BeginChange();
void EndChange();

// Whether there has been a change since the last sample.
bool IsStale();

// Samples every device, if the budget allows it.
void Sample(Budget::Advance advance);

}  // namespace truepeak::monitors::nvml

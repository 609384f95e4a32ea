#pragma once

#include <cstdint>
#include <string_view>

#include "interpose/nvidia/monitors/budget.h"

// NVML and CUPTI give a second opinion on the hooks. The recorder has no thread, so they are polled
// at the program's driver calls and step markers, except while the thread holds an EventWriter.
namespace truepeak::monitors {

// Samples what nvidia-smi would show.
namespace nvml {

// Adds a device to the samples, after its CudaDevice event. NVML is not loaded before the first.
void Watch(uint32_t ordinal, std::string_view uuid);

// Call these around a driver call that may take or give back memory, and the recording of its
// event. A sample from between the two would not match cudaN.driver, and is not taken.
void BeginChange();
void EndChange();
// Whether a device has been watched, and not yet sampled.
bool HasNewDevice();

// Does nothing while a stream is being captured, and once the process has begun to exit.
void Sample(Budget::Advance advance);

}  // namespace nvml

// With TRUEPEAK_CUPTI=1, copies CUPTI's memory records into the trace, for the analyzer to compare
// with the hooks' events.
namespace cupti {

// Loads CUPTI and subscribes to it. Only the first call does anything.
void Start();
// Asks CUPTI for its records so far, unless that has taken too much time lately.
void Flush();

// The program's own copy of CUPTI if it has loaded one, since two copies do not work together.
// Otherwise the first that is found, loaded privately. Null if there is none.
void* OpenCupti();

}  // namespace cupti
}  // namespace truepeak::monitors

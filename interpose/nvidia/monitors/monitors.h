#pragma once

#include <cstdint>
#include <string_view>

// NVML and CUPTI give a second opinion on the hooks. The recorder has no thread, so they run at
// these moments of the program's. Under a EventWriter they put their work off.
namespace truepeak::monitors {

// Before there is a context, so that CUPTI misses nothing.
void AfterDriverInit();

// Once for each device, when it has been described in the trace.
void OnDeviceUsed(uint32_t ordinal, std::string_view uuid);

// Around a driver call that may take or give back memory, and the recording of it.
void BeforeMemoryCall();
void AfterMemoryCall();

// After any other driver call: a chance to take a sample that was put off.
void CatchUp();

// Before a step's marker is recorded.
void AtStepBoundary();

}  // namespace truepeak::monitors

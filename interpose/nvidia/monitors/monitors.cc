#include "interpose/nvidia/monitors/monitors.h"

#include "interpose/nvidia/monitors/cupti.h"
#include "interpose/nvidia/monitors/nvml_sampler.h"

namespace truepeak::monitors {

void AfterDriverInit() { cupti::Start(); }

void OnDeviceUsed(uint32_t ordinal, std::string_view uuid) { nvml::Watch(ordinal, uuid); }

void BeforeMemoryCall() {
  // A library may have started the driver in a way that no hook sees.
  cupti::Start();
  nvml::BeginChange();
}

void AfterMemoryCall() {
  nvml::EndChange();
  nvml::Sample(Budget::kSmall);
}

void CatchUp() {
  if (nvml::IsStale()) nvml::Sample(Budget::kSmall);
}

void AtStepBoundary() {
  nvml::Sample(Budget::kLarge);
  cupti::Flush();
}

}  // namespace truepeak::monitors

#pragma once

#include <cstdint>

namespace truepeak {

// Accepts the CUPTI of CUDA 12.0 to 13.5. Its memory records are CUpti_ActivityMemory3, or Memory4,
// which only appends a field. Read a release's cupti_activity.h before adding it here.
constexpr bool IsKnownCuptiVersion(uint32_t api_version) {
  return api_version >= 18 && api_version <= 130599;
}

}  // namespace truepeak

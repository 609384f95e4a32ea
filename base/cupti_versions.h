#pragma once

#include <cstdint>

namespace truepeak {

// CUDA 12.0 to 13.4. Their records are CUpti_ActivityMemory3 or 4, and the later only adds a field
// at the end. Read a release's cupti_activity.h before adding it.
constexpr bool IsKnownCuptiVersion(uint32_t api_version) {
  return api_version >= 18 && api_version <= 130499;
}

}  // namespace truepeak

#pragma once

namespace truepeak::nvtx {

// If TRUEPEAK_STEPS names a range, has NVTX load this library as its tool.
void InjectIfWanted();

}  // namespace truepeak::nvtx

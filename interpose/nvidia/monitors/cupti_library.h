#pragma once

namespace truepeak::monitors::cupti {

// The program's own copy of CUPTI if it has loaded one, since two copies do not work together.
// Otherwise the first that is found, loaded privately. Null if there is none.
void* OpenCupti();

}  // namespace truepeak::monitors::cupti

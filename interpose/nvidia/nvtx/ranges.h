#pragma once

#include <cstdint>

#include "interpose/nvidia/nvtx/names.h"

// Follows the program's ranges, and marks steps. `is_step` is whether a range has the wanted name.
namespace truepeak::nvtx {

// Each thread has a stack for each domain. They return the range's level from 0, or as NVTX does,
// a negative number.
int Push(NameId domain, bool is_step);
int Pop(NameId domain);

// These may be on different threads. An id is never 0.
uint64_t Start(bool is_step);
void End(uint64_t range_id);

// For a forked child, which inherits no step.
void ForgetOpenSteps();

}  // namespace truepeak::nvtx

#pragma once

#include <cstdint>

#include "interpose/nvidia/nvtx/names.h"

// Follows the program's ranges, and marks steps. `is_step` is whether a range has the wanted name.
namespace truepeak::nvtx {

// Each thread has a stack of ranges for each domain. Push and Pop return the range's level from 0,
// or on an error a negative number, as NVTX does.
int Push(NameId domain, bool is_step);
int Pop(NameId domain);

// A range may be started on one thread and ended on another. Its id is never 0.
uint64_t Start(bool is_step);
void End(uint64_t range_id);

// For a forked child, which inherits no step.
void ForgetOpenSteps();

// If TRUEPEAK_STEPS names a range, has NVTX load this library as its tool.
void InjectIfWanted();

}  // namespace truepeak::nvtx

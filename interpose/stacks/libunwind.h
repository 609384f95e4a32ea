#pragma once

#include <link.h>

#include <cstdint>

#include "interpose/arch/unwind.h"

// libunwind reads the unwind tables, and says how to get from a frame to its caller's. It is asked
// once for each return address, and never touches the program's stack.
namespace truepeak::stacks {

using arch::UnwindRule;

// Loads the recorder's private copy of libunwind. Call it once, at load. A failure is a warning.
void LoadLibunwind();

bool HasLibunwind();

// Asks libunwind about an address in the loaded file `object`. It takes a process-wide lock.
UnwindRule RuleAt(uintptr_t return_address, const dl_phdr_info& object);

}  // namespace truepeak::stacks

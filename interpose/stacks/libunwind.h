#pragma once

#include <link.h>

#include <cstdint>

#include "interpose/arch/unwind.h"

// libunwind reads the unwind tables, and says how to get from a frame to its caller's. It is asked
// once for each return address, and never touches the program's stack.
namespace truepeak::stacks {

using arch::UnwindRule;

// Call it once, at load. A failure becomes a warning.
void LoadLibunwind();

bool HasLibunwind();

// `object` holds the address.
UnwindRule RuleAt(uintptr_t return_address, const dl_phdr_info& object);

}  // namespace truepeak::stacks

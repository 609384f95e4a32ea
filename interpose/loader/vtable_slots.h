#pragma once

#include <elf.h>

#include <cstddef>
#include <span>

#include "interpose/loader/symbols.h"

// Finding and changing the vtables of a library that does not export its allocator.
namespace truepeak::pools {

using Vtable = std::span<void*>;

// An object points past the offset and the type information that its vtable starts with.
inline constexpr size_t kVtableHeaderSlots = 2;

// The vtable that a symbol of `library` names. Empty if it is not in memory: the file may have been
// replaced since it was loaded.
Vtable VtableOf(const Segment& library, const Elf64_Sym& symbol);

}  // namespace truepeak::pools

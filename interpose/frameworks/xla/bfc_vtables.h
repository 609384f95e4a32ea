#pragma once

#include "interpose/loader/symbols.h"

namespace truepeak::pools {

// Whether the loader has already put our exports into the file's vtable.
bool BfcIsBoundToUs(const Segment& code);

// Makes the BFC allocators of the file that `code` is from call our hooks, if they do not already.
// Slots move between releases, so each is found by name in the file's symbol table, and is replaced
// only if it holds the very function of that name. False if nothing was recognised; all is then as
// it was.
bool HookBfcVtables(const Segment& code);

}  // namespace truepeak::pools

#pragma once

#include "interpose/stacks/call_list.h"

// Reads the calling thread's Python frames. That needs no GIL: they cannot change while it is here.
namespace truepeak::stacks::python {

// Only to compare with; null if the thread has none.
const void* InnermostFrame();

// Adds the frames from `inner` up to, but without, `outer`, and the layers that they call. Null
// means no bound. Returns whether the thread has any.
bool AddFrames(CallList& calls, const void* inner, const void* outer);

}  // namespace truepeak::stacks::python

#pragma once

#include "interpose/stacks/call_list.h"

// Reads the calling thread's Python frames. That needs no GIL: only this thread can change them.
namespace truepeak::stacks::python {

// The thread's innermost Python frame, only to compare with others. Null if there is none.
const void* InnermostFrame();

// Adds the frames from `inner` up to, but without, `outer`, and the layers that they call. A null
// bound is no bound. Returns whether the thread has any Python frame.
bool AddFrames(CallList& calls, const void* inner, const void* outer);

}  // namespace truepeak::stacks::python

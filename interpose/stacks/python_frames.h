#pragma once

#include "interpose/stacks/call_list.h"

// Reads the calling thread's Python frames. That needs no GIL: they cannot change while it is here.
namespace truepeak::stacks::python {

// Only to compare with; null if the thread has none.
const void* InnermostFrame();

// Adds the frames that are inside `outer`, or all if that is null, and the layers that they call.
// Returns whether the thread has any.
bool AddFrames(CallList& calls, const void* outer);

// As Python exits, it unmaps the frames of its daemon threads, which may be reading them. This
// waits for those that are.
void BeforeUnmap();

void AfterForkInChild();

}  // namespace truepeak::stacks::python

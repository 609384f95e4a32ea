#pragma once

#include <cstdint>
#include <span>

#include "interpose/stacks/definitions.h"

// Walks the calling thread's native frames, less the recorder's, up to the Python interpreter or to
// the hook that runs an autograd node. `hook_frame` is that hook's frame address, or 0.
namespace truepeak::stacks {

struct NativeWalk {
  // The hash of the calls; 0 if there are none.
  uint64_t hash : 61 = 0;
  // A signal has interrupted the thread, so Python's frames may be half made.
  uint64_t in_signal_handler : 1 = 0;
  uint64_t through_xla : 1 = 0;
  // `hook_frame` is no longer on the stack.
  uint64_t hook_is_gone : 1 = 0;
};

NativeWalk WalkNativeFrames(uintptr_t hook_frame);

// The innermost return addresses, as many as fit in `room`. The last is 0 if the walk broke off.
// The list is empty without libunwind.
std::span<const uintptr_t> ListReturnAddresses(std::span<uintptr_t> room);

// The stack of `parent` and then the calls of a new walk.
StackId NativeFramesBelow(StackId parent, uintptr_t hook_frame);

}  // namespace truepeak::stacks

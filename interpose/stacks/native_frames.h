#pragma once

#include <cstdint>

#include "interpose/stacks/call_list.h"

namespace truepeak::stacks {

struct NativeWalk {
  // A signal has interrupted the thread, so Python's frames may be half made.
  bool in_signal_handler = false;
  bool through_xla = false;
  // The hook's frame is no longer on the stack.
  bool hook_is_gone = false;
};

// Adds the calling thread's native frames, less the recorder's, up to the Python interpreter or to
// the frame of a hook of ours. `hook_frame` is that frame's address, or 0.
NativeWalk AddNativeFrames(CallList& calls, uintptr_t hook_frame);

}  // namespace truepeak::stacks

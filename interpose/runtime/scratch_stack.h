#pragma once

#include "base/fixed_string.h"
#include "proto/seal.h"

namespace truepeak {

// Buffers for the recorder's slow work, such as compressing a chunk. Each comes with a call stack.
struct ScratchStack : SealScratch {
  Path trace_path;
  Path buffers_path;
  char file_contents[64 * 1024];
  char message[256 * 1024];
};

// Calls `work` with signals blocked, with a ScratchStack of its own, and on that ScratchStack's
// call stack, since the program's may be tiny. There are only 12, so this may wait, and `work` must
// not call it again. Returns false if there is no memory for a ScratchStack.
bool RunOnScratchStack(void (*work)(ScratchStack&, void*), void* argument);

template <typename Work>
bool OnScratchStack(Work work) {
  return RunOnScratchStack(
      [](ScratchStack& scratch, void* argument) { (*static_cast<Work*>(argument))(scratch); },
      &work);
}

// For a forked child: forgets the parent's scratch stacks.
void ResetScratchStacks();

}  // namespace truepeak

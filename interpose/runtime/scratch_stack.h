#pragma once

#include "base/fixed_string.h"
#include "proto/seal.h"

namespace truepeak {

// Memory for the recorder's slow work.
struct ScratchStack : SealScratch {
  Path trace_path;
  Path buffers_path;
  char file_contents[64 * 1024];
  char message[256 * 1024];
};

// Calls `work` with a scratch to itself, with signals blocked, and on a stack of our own, since
// the program's may be tiny. Scratch stacks are few, so it may wait for one; `work` must not ask
// for a second. False if there is no memory for one.
bool RunOnScratchStack(void (*work)(ScratchStack&, void*), void* argument);

template <typename Work>
bool OnScratchStack(Work work) {
  return RunOnScratchStack(
      [](ScratchStack& scratch, void* argument) { (*static_cast<Work*>(argument))(scratch); },
      &work);
}

// For a new process: forgets the parent's workspaces.
void ResetScratchStacks();

}  // namespace truepeak

#pragma once

#include "base/fixed_string.h"
#include "proto/seal.h"

namespace truepeak {

// Memory for the recorder's slow work.
struct Workspace : SealScratch {
  Path trace_path;
  Path buffers_path;
  char file_contents[64 * 1024];
  char message[256 * 1024];
};

// Calls `work` with a workspace to itself, with signals blocked, and on a stack of our own, since
// the program's may be tiny. Workspaces are few, so it may wait for one; `work` must not ask for a
// second. False if there is no memory for one.
bool RunInWorkspace(void (*work)(Workspace&, void*), void* argument);

template <typename Work>
bool InWorkspace(Work work) {
  return RunInWorkspace(
      [](Workspace& workspace, void* argument) { (*static_cast<Work*>(argument))(workspace); },
      &work);
}

// For a new process: forgets the parent's workspaces.
void ResetWorkspaces();

}  // namespace truepeak

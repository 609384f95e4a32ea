#pragma once

namespace truepeak {

// Call these at load. They look up the real functions, which takes the loader's lock: a hook may
// run after fork or in a signal handler, where that is not safe.
void ResolveNewAndDelete();
void ResolveMappingCalls();
void ResolveExecCalls();
void ResolveWaitCalls();
void InstallExitHooks();

// Records that no new program runs in this process after all, so readers expect no trace of it.
void RecordLaunchFailed();

}  // namespace truepeak

#pragma once

namespace truepeak {

// Call these at load. They look up the real functions, which takes the loader's lock: a hook may
// run after fork or in a signal handler, where that is not safe.
void ResolveNewAndDelete();
void ResolveMappingCalls();
void ResolveExecCalls();
void ResolveWaitCalls();
void InstallExitHooks();

// Says that no new program runs in the calling process, so that no trace of one is due.
void RecordLaunchFailed();

}  // namespace truepeak

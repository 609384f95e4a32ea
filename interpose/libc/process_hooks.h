#pragma once

namespace truepeak {

// The hooks of this folder run after fork and in signal handlers, too late to look anything up.
void ResolveExecCalls();
void ResolveWaitCalls();
void InstallExitHooks();

// Says that no new program runs in the calling process, so that no trace of one is due.
void RecordLaunchFailed();

}  // namespace truepeak

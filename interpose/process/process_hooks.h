#pragma once

namespace truepeak {

// The hooks of this folder run after fork and in signal handlers, too late to look anything up.
void ResolveExecCalls();
void ResolveWaitCalls();
void InstallExitHooks();

}  // namespace truepeak

#pragma once

namespace truepeak::cuda {

// Whether this export of the driver is hooked. It calls no libc function.
bool IsHooked(const char* symbol);

// Returns a wrapper that calls `real`, a definition of the hooked `symbol`, and records the call.
void* WrapExport(const char* symbol, void* real);

}  // namespace truepeak::cuda

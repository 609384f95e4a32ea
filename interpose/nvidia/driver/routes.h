#pragma once

namespace truepeak::cuda {

// Whether this export of the driver is hooked. It calls no libc function.
bool IsHooked(const char* symbol);

// A function that records and calls `real`, which is a definition of that hooked export.
void* WrapExport(const char* symbol, void* real);

}  // namespace truepeak::cuda

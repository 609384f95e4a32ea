#pragma once

#include <cuda.h>

#include <cstdint>
#include <optional>

#include "base/fixed_string.h"

// Questions to the driver. None of them loads it, creates a context or waits for the device.
namespace truepeak::cuda {

// The driver's own export, or that of an interposer after us. Null while no driver is loaded.
void* FindDriverSymbol(const char* name);

CUcontext CurrentContext();
std::optional<CUdevice> CurrentDevice();
std::optional<uint32_t> OrdinalOf(CUdevice device);
bool PrimaryContextIsActive(CUdevice device);

// As nvidia-smi prints it; empty if the driver will not say.
FixedString<48> UuidOf(CUdevice device);

}  // namespace truepeak::cuda

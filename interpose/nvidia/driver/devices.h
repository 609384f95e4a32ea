#pragma once

#include <cuda.h>

#include <cstdint>

#include "proto/fields.h"

// The devices that the process has used.
namespace truepeak::cuda {

using field::CudaMemory::kDevice;
using field::CudaMemory::kManaged;
using field::CudaMemory::kPinned;

inline constexpr uint32_t kMaxDevices = 256;

// Which series a block belongs to.
struct Place {
  uint32_t memory = kDevice;
  uint32_t ordinal = 0;
};

Place PlaceOf(const CUmemLocation& location, CUmemAllocationType type);

// Describes the device in the trace, the first time. Call it before any event with that ordinal.
void UseDevice(uint32_t ordinal);

void RememberPrimaryContext(CUdevice device, CUcontext context);
CUcontext PrimaryContextOf(CUdevice device);

// After this call, no function of this file or of driver.h needs the loader's lock.
void LookUpDeviceCalls();

}  // namespace truepeak::cuda

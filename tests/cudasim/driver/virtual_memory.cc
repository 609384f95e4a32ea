// Handles cannot be mapped or retained, so a release always frees. A handle is a block's address.

#include <cuda.h>

#include "driver/calls.h"

using cudasim::Machine;
using cudasim::Origin;

namespace {

constexpr size_t kGranularityBytes = size_t{2} << 20;

CUresult CheckProperties(const Machine& machine, const CUmemAllocationProp* properties) {
  if (properties == nullptr || properties->type != CU_MEM_ALLOCATION_TYPE_PINNED) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return CUDA_ERROR_NOT_SUPPORTED;
  return machine.HasDevice(properties->location.id) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

}  // namespace

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags /*option*/) {
  return cudasim::WithMachine([&](Machine& machine) {
    const CUresult status = CheckProperties(machine, properties);
    return status == CUDA_SUCCESS ? cudasim::Store(granularity, kGranularityBytes) : status;
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size_bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  return cudasim::WithMachine([&](Machine& machine) {
    const CUresult status = CheckProperties(machine, properties);
    if (status != CUDA_SUCCESS) return status;
    if (flags != 0 || size_bytes % kGranularityBytes != 0) return CUDA_ERROR_INVALID_VALUE;
    return StoreNewBlock(
        handle, machine,
        {Origin::kPhysical, size_bytes, properties->location.id, /*owner=*/nullptr});
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return cudasim::WithMachine([&](Machine& machine) {
    const bool freed = machine.memory.Free(handle, {Origin::kPhysical});
    return freed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  });
}

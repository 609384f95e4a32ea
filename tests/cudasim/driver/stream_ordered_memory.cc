// No work is ever queued and there are no pools, so each call takes effect at once.

#include <cuda.h>

#include "driver/calls.h"

using cudasim::Context;
using cudasim::Machine;
using cudasim::Origin;

namespace {

// Streams cannot be created, so these are the only ones.
bool IsDefaultStream(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

}  // namespace

CUresult cuMemAllocAsync(CUdeviceptr* pointer, size_t size_bytes, CUstream stream) {
  if (!IsDefaultStream(stream)) return CUDA_ERROR_INVALID_HANDLE;
  return cudasim::WithCurrentContext([&](Machine& machine, Context& context) {
    return StoreNewBlock(pointer, machine,
                         {Origin::kStreamOrdered, size_bytes, context.device, /*owner=*/nullptr});
  });
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr* pointer, size_t size_bytes, CUstream stream) {
  return cuMemAllocAsync(pointer, size_bytes, stream);
}

// The programming guide lets this free a block from cuMemAlloc too.
CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
  if (!IsDefaultStream(stream)) return CUDA_ERROR_INVALID_HANDLE;
  return cudasim::FreeBlock(pointer, {Origin::kStreamOrdered, Origin::kLinear});
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr pointer, CUstream stream) {
  return cuMemFreeAsync(pointer, stream);
}

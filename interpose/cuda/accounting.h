#pragma once

#include <cuda.h>

#include <cstdint>

#include "interpose/core/lease.h"
#include "interpose/cuda/driver.h"

// What each hooked driver call means for the trace. A handler is given the real function and its
// arguments, calls it once, and returns its result.
namespace truepeak::cuda {

using field::CudaMemory::kDevice;
using field::CudaMemory::kManaged;
using field::CudaMemory::kPinned;

void RecordAllocation(uint32_t memory, uint64_t address, uint64_t size_bytes);
void AddFree(Lease& lease, uint64_t address);
void AddContextEnd(Lease& lease, CUcontext context);
void NoteUncountedMemory();

void RememberPrimaryContext(CUdevice device, CUcontext context);
CUcontext PrimaryContextOf(CUdevice device);

inline uint64_t AddressOf(CUdeviceptr pointer) { return pointer; }
inline uint64_t AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

template <uint32_t kMemory>
CUresult Allocate(auto real, auto* block, size_t size_bytes, auto... rest) {
  const CUresult result = real(block, size_bytes, rest...);
  if (result == CUDA_SUCCESS) RecordAllocation(kMemory, AddressOf(*block), size_bytes);
  return result;
}

CUresult AllocatePitched(auto real, CUdeviceptr* block, size_t* pitch, size_t width, size_t height,
                         unsigned element_bytes) {
  const CUresult result = real(block, pitch, width, height, element_bytes);
  if (result == CUDA_SUCCESS) RecordAllocation(kDevice, *block, *pitch * height);
  return result;
}

CUresult Register(auto real, void* block, size_t size_bytes, unsigned flags) {
  const CUresult result = real(block, size_bytes, flags);
  if (result == CUDA_SUCCESS) RecordAllocation(kPinned, AddressOf(block), size_bytes);
  return result;
}

CUresult Release(auto real, auto block, auto... rest) {
  Lease lease;
  const CUresult result = real(block, rest...);
  if (result == CUDA_SUCCESS) AddFree(lease, AddressOf(block));
  return result;
}

CUresult DestroyContext(auto real, CUcontext context) {
  Lease lease;
  const CUresult result = real(context);
  if (result == CUDA_SUCCESS) AddContextEnd(lease, context);
  return result;
}

CUresult RetainPrimary(auto real, CUcontext* context, CUdevice device) {
  const CUresult result = real(context, device);
  if (result == CUDA_SUCCESS) RememberPrimaryContext(device, *context);
  return result;
}

CUresult ReleasePrimary(auto real, CUdevice device) {
  Lease lease;
  const CUresult result = real(device);
  if (result == CUDA_SUCCESS && !PrimaryContextIsActive(device)) {
    AddContextEnd(lease, PrimaryContextOf(device));
  }
  return result;
}

CUresult ResetPrimary(auto real, CUdevice device) {
  Lease lease;
  const CUresult result = real(device);
  if (result == CUDA_SUCCESS) AddContextEnd(lease, PrimaryContextOf(device));
  return result;
}

// For the families that are not accounted for: their use must not go unmentioned.
CUresult Uncounted(auto real, auto... arguments) {
  const CUresult result = real(arguments...);
  if (result == CUDA_SUCCESS) NoteUncountedMemory();
  return result;
}

}  // namespace truepeak::cuda

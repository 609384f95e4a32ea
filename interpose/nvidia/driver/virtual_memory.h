#pragma once

#include "interpose/frameworks/recognition.h"
#include "interpose/nvidia/driver/blocks.h"
#include "interpose/nvidia/driver/memory_pools.h"

// Virtual memory management. The analyzer counts references and mappings.
namespace truepeak::cuda {

using Handle = CUmemGenericAllocationHandle;

CUresult CreateHandle(auto real, Handle* handle, size_t size_bytes,
                      const CUmemAllocationProp* properties, auto flags) {
  const CUresult result = real(handle, size_bytes, properties, flags);
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY) return result;
  RefreshPools();
  const Place place = PlaceOf(properties->location, properties->type);
  RecordFailure(result, place, size_bytes);
  if (result != CUDA_SUCCESS) return result;
  if (place.memory != kPinned) UseDevice(place.ordinal);
  Event create(field::Event::kCudaCreate);
  create.Uint(field::CudaCreate::kHandle, *handle)
      .Uint(field::CudaCreate::kSizeBytes, size_bytes)
      .Uint(field::CudaCreate::kMemory, place.memory)
      .Uint(field::CudaCreate::kOrdinal, place.ordinal)
      .Uint(field::CudaCreate::kByPool, pools::IsCallFromPool(hook_caller) ? 1 : 0);
  RecordAllocation(create);
  // A sparse array may keep such a block after its release, by a mapping that is not followed.
  if ((properties->allocFlags.usage & CU_MEM_CREATE_USAGE_TILE_POOL) != 0) NoteUncountedMemory();
  if (place.memory != kPinned) pools::NoteUnrecognisedPools();
  return result;
}

inline void RecordRetain(Handle handle, const void* address) {
  Event retain(field::Event::kCudaRetain);
  retain.Uint(field::CudaRetain::kHandle, handle)
      .Uint(field::CudaRetain::kAddress, AddressOf(address));
  RecordEvent(retain);
}

CUresult RetainHandle(auto real, Handle* handle, void* address) {
  const CUresult result = real(handle, address);
  if (result == CUDA_SUCCESS) RecordRetain(*handle, address);
  return result;
}

// An import is not owned. But a process that imports its own block may get the same handle again.
CUresult ImportHandle(auto real, Handle* handle, auto... rest) {
  const CUresult result = real(handle, rest...);
  if (result == CUDA_SUCCESS) RecordRetain(*handle, nullptr);
  return result;
}

CUresult ReleaseHandle(auto real, Handle handle) {
  ReleaseLease lease;
  const CUresult result = real(handle);
  if (result != CUDA_SUCCESS) return result;
  Event release(field::Event::kCudaRelease);
  release.Uint(field::CudaRelease::kHandle, handle);
  lease.Add(release);
  return result;
}

CUresult MapHandle(auto real, CUdeviceptr address, size_t size_bytes, size_t offset, Handle handle,
                   auto flags) {
  const CUresult result = real(address, size_bytes, offset, handle, flags);
  if (result != CUDA_SUCCESS) return result;
  Event map(field::Event::kCudaMap);
  map.Uint(field::CudaMap::kAddress, address)
      .Uint(field::CudaMap::kSizeBytes, size_bytes)
      .Uint(field::CudaMap::kHandle, handle);
  RecordEvent(map);
  return result;
}

CUresult UnmapRange(auto real, CUdeviceptr address, size_t size_bytes) {
  ReleaseLease lease;
  const CUresult result = real(address, size_bytes);
  if (result != CUDA_SUCCESS) return result;
  Event unmap(field::Event::kCudaUnmap);
  unmap.Uint(field::CudaUnmap::kAddress, address).Uint(field::CudaUnmap::kSizeBytes, size_bytes);
  lease.Add(unmap);
  return result;
}

}  // namespace truepeak::cuda

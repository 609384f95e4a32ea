#pragma once

#include "interpose/frameworks/recognition.h"
#include "interpose/nvidia/driver/blocks.h"
#include "interpose/nvidia/driver/memory_pools.h"

// Handlers for cuMemCreate, cuMemMap and their family. The ledger counts references and mappings.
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
  EventMessage create(field::Event::kCudaCreate);
  create.Uint(field::CudaCreate::kHandle, *handle)
      .Uint(field::CudaCreate::kSizeBytes, size_bytes)
      .Uint(field::CudaCreate::kMemory, place.memory)
      .Uint(field::CudaCreate::kOrdinal, place.ordinal)
      .Uint(field::CudaCreate::kByPool, pools::IsCallFromPool(hook_caller) ? 1 : 0);
  RecordAllocation(create);
  // A sparse array can map a tile pool's block without any hook, and keep it after cuMemRelease.
  if ((properties->allocFlags.usage & CU_MEM_CREATE_USAGE_TILE_POOL) != 0) NoteUncountedMemory();
  if (place.memory != kPinned) pools::NoteUnrecognisedPools();
  return result;
}

inline void RecordRetain(Handle handle, const void* address) {
  RecordEvent(EventMessage(field::Event::kCudaRetain)
                  .Uint(field::CudaRetain::kHandle, handle)
                  .Uint(field::CudaRetain::kAddress, AddressOf(address)));
}

CUresult RetainHandle(auto real, Handle* handle, void* address) {
  return IfSuccess(real(handle, address), [&] { RecordRetain(*handle, address); });
}

// An imported block counts for the process that exported it. But a process that imports its own
// block may get the same handle again, which is one more reference.
CUresult ImportHandle(auto real, Handle* handle, auto... rest) {
  return IfSuccess(real(handle, rest...), [&] { RecordRetain(*handle, nullptr); });
}

CUresult ReleaseHandle(auto real, Handle handle) {
  return RecordRelease(
      EventMessage(field::Event::kCudaRelease).Uint(field::CudaRelease::kHandle, handle), real,
      handle);
}

CUresult MapHandle(auto real, CUdeviceptr address, size_t size_bytes, size_t offset, Handle handle,
                   auto flags) {
  return IfSuccess(real(address, size_bytes, offset, handle, flags), [&] {
    RecordFinishedFrees();
    RecordEvent(EventMessage(field::Event::kCudaMap)
                    .Uint(field::CudaMap::kAddress, address)
                    .Uint(field::CudaMap::kSizeBytes, size_bytes)
                    .Uint(field::CudaMap::kHandle, handle));
  });
}

CUresult UnmapRange(auto real, CUdeviceptr address, size_t size_bytes) {
  if (size_bytes == 0) return real(address, size_bytes);
  return RecordDeparture({address, size_bytes}, [&] { return real(address, size_bytes); });
}

CUresult FreeAddresses(auto real, CUdeviceptr address, size_t size_bytes) {
  EventMessage unmap(field::Event::kCudaUnmap);
  unmap.Uint(field::CudaUnmap::kAddress, address)
      .Uint(field::CudaUnmap::kSizeBytes, size_bytes)
      .Uint(field::CudaUnmap::kFreesAddresses, 1);
  return RecordRelease(unmap, real, address, size_bytes);
}

}  // namespace truepeak::cuda

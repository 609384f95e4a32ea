#pragma once

#include <optional>

#include "interpose/nvidia/driver/blocks.h"

// Handlers for stream-ordered allocation. A CUDA memory pool's size is read from the driver after
// each call that may change it. Its high-water marks are never reset: the program may read them.
namespace truepeak::cuda {

struct Pool {
  // Null for a device's graph memory.
  CUmemoryPool handle = nullptr;
  Place place;
  // The pool's size in its latest CudaPoolSize event.
  std::optional<uint64_t> reserved_bytes = std::nullopt;
  bool has_had_a_block = false;
  // How much the pool keeps at a synchronize. It is read when it is first needed.
  std::optional<uint64_t> release_threshold = std::nullopt;
};

// Records the size of each pool that has changed. Cheap while the program has used none.
void RefreshPools();

// Like RefreshPools, but only for the pools that a synchronize can shrink: those that hold more
// than their release threshold. While there is none, it takes no lock and asks the driver nothing.
void RefreshShrinkablePools();

// Call when the program has set one of the pool's attributes.
void RereadThreshold(CUmemoryPool handle);

// After this call, no function of this file needs the loader's lock.
void LookUpPoolCalls();

// From now on, the graph memory of this device is refreshed like a pool.
void WatchGraphMemory(uint32_t ordinal);

// Adds a pool to those that are refreshed, unless its handle is already known.
void RememberPool(const Pool& pool);

// Stops asking about a pool, so that it can be destroyed. Returns what was known of it.
std::optional<Pool> ForgetPool(CUmemoryPool handle);

// Records what came of a stream-ordered request. `pool` is null where the driver chose the pool.
void RecordAsyncRequest(CUresult result, const CUdeviceptr* block, size_t size_bytes,
                        CUmemoryPool pool, CUstream stream);

CUresult MayResizePools(auto real, auto... arguments) {
  return IfSuccess(real(arguments...), RefreshPools);
}

CUresult Synchronize(auto real, auto... arguments) {
  return IfSuccess(real(arguments...), RefreshShrinkablePools);
}

// cuMemFree may synchronize, and takes stream-ordered blocks too.
CUresult FreeDevice(auto real, CUdeviceptr block) {
  return MayResizePools([&] { return ReleaseAfterWait(real, block); });
}

CUresult SetPoolAttribute(auto real, CUmemoryPool pool, CUmemPool_attribute name, void* value) {
  return IfSuccess(real(pool, name, value), [&] {
    if (name == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) RereadThreshold(pool);
  });
}

CUresult AllocateAsync(auto real, CUdeviceptr* block, size_t size_bytes, CUstream stream) {
  const CUresult result = real(block, size_bytes, stream);
  RecordAsyncRequest(result, block, size_bytes, nullptr, stream);
  return result;
}

CUresult AllocateFromPool(auto real, CUdeviceptr* block, size_t size_bytes, CUmemoryPool pool,
                          CUstream stream) {
  const CUresult result = real(block, size_bytes, pool, stream);
  RecordAsyncRequest(result, block, size_bytes, pool, stream);
  return result;
}

CUresult CreatePool(auto real, CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return IfSuccess(real(pool, properties), [&] {
    RememberPool({*pool, PlaceOf(properties->location, properties->allocType)});
  });
}

CUresult GetPool(auto real, CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  return IfSuccess(real(pool, location, type), [&] {
    RememberPool({*pool, PlaceOf(*location, type)});
  });
}

// Remember the pool now: if its first request fails, there is no block to find the pool from.
CUresult GetDevicePool(auto real, CUmemoryPool* pool, CUdevice device) {
  return IfSuccess(real(pool, device), [&] {
    if (const auto ordinal = OrdinalOf(device)) RememberPool({*pool, {kDevice, *ordinal}});
  });
}

CUresult DestroyPool(auto real, CUmemoryPool pool) {
  const std::optional<Pool> known = pool != nullptr ? ForgetPool(pool) : std::nullopt;
  if (!known) return real(pool);
  const CUresult result = RecordRelease(
      EventMessage(field::Event::kCudaPoolEnd).Uint(field::CudaPoolEnd::kPool, AddressOf(pool)),
      real, pool);
  if (result != CUDA_SUCCESS) RememberPool(*known);
  return result;
}

}  // namespace truepeak::cuda

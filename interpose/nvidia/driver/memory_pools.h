#pragma once

#include <optional>

#include "interpose/nvidia/driver/blocks.h"

// Stream-ordered allocation. What a pool holds is read from the driver after each call that may
// have changed it. Its high-water marks are the program's, and are left alone.
namespace truepeak::cuda {

struct Pool {
  // Null for a device's graph memory.
  CUmemoryPool handle = nullptr;
  Place place;
  // As last recorded.
  std::optional<uint64_t> reserved_bytes = std::nullopt;
  bool has_had_a_block = false;
};

// Records the size of each pool that has changed. Cheap while the program has used none.
void RefreshPools();

// From now on, the graph memory of this device is refreshed like a pool.
void WatchGraphMemory(uint32_t ordinal);

// Does nothing if its handle is known.
void RememberPool(const Pool& pool);

// Stops asking about a pool, so that it can be destroyed. Returns what was known of it.
std::optional<Pool> ForgetPool(CUmemoryPool handle);

// `pool` is null where the driver chose it.
void RecordAsyncRequest(CUresult result, const CUdeviceptr* block, size_t size_bytes,
                        CUmemoryPool pool, CUstream stream);

CUresult MayResizePools(auto real, auto... arguments) {
  const CUresult result = real(arguments...);
  if (result == CUDA_SUCCESS) RefreshPools();
  return result;
}

// cuMemFree takes stream-ordered blocks too.
CUresult FreeDevice(auto real, CUdeviceptr block) {
  return MayResizePools([&] { return Release(real, block); });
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

CUresult FreeAsync(auto real, CUdeviceptr block, CUstream stream) {
  ReleaseLease lease;
  const CUresult result = real(block, stream);
  if (result == CUDA_SUCCESS && !WasCaptured(stream)) AddFree(lease, block);
  return result;
}

CUresult CreatePool(auto real, CUmemoryPool* pool, const CUmemPoolProps* properties) {
  const CUresult result = real(pool, properties);
  if (result == CUDA_SUCCESS) {
    RememberPool({*pool, PlaceOf(properties->location, properties->allocType)});
  }
  return result;
}

CUresult GetPool(auto real, CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  const CUresult result = real(pool, location, type);
  if (result == CUDA_SUCCESS) RememberPool({*pool, PlaceOf(*location, type)});
  return result;
}

// A request that fails leaves no block to ask about, so its pool has to be known beforehand.
CUresult GetDevicePool(auto real, CUmemoryPool* pool, CUdevice device) {
  const CUresult result = real(pool, device);
  if (result != CUDA_SUCCESS) return result;
  if (const auto ordinal = OrdinalOf(device)) RememberPool({*pool, {kDevice, *ordinal}});
  return result;
}

CUresult DestroyPool(auto real, CUmemoryPool pool) {
  const std::optional<Pool> known = pool != nullptr ? ForgetPool(pool) : std::nullopt;
  if (!known) return real(pool);
  CUresult result = CUDA_SUCCESS;
  if (ReleaseLease lease; (result = real(pool)) == CUDA_SUCCESS) {
    Event end(field::Event::kCudaPoolEnd);
    end.Uint(field::CudaPoolEnd::kPool, AddressOf(pool));
    lease.Add(end);
  }
  if (result != CUDA_SUCCESS) RememberPool(*known);
  return result;
}

}  // namespace truepeak::cuda

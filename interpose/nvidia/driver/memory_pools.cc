#include "interpose/nvidia/driver/memory_pools.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <span>
#include <utility>

#include "interpose/frameworks/recognition.h"
#include "interpose/runtime/locks.h"
#include "interpose/runtime/settings.h"

namespace truepeak::cuda {
namespace {

constinit DriverCall<PFN_cuMemPoolGetAttribute_v11020> get_pool_attribute("cuMemPoolGetAttribute");
constinit DriverCall<PFN_cuDeviceGetGraphMemAttribute_v11040> get_graph_attribute(
    "cuDeviceGetGraphMemAttribute");

// Held from reading a size until it is recorded, or else an older reading could be recorded last.
constinit SpinLock lock;
constinit Pool storage[512];
constinit std::atomic<size_t> pool_count = 0;
constinit std::atomic<bool> any_pool_can_shrink = false;

// Takes `lock`. A thread that waits for it may hold the loader's lock, in a library's constructor.
// So every driver function that is called under `lock` is looked up first, to avoid a deadlock.
std::lock_guard<SpinLock> Lock() {
  LookUpPoolCalls();
  return std::lock_guard(lock);
}

std::span<Pool> Pools() { return {storage, pool_count}; }

Pool* Find(CUmemoryPool handle) {
  const auto found = std::ranges::find(Pools(), handle, &Pool::handle);
  return found != Pools().end() ? &*found : nullptr;
}

Pool* Add(const Pool& pool) {
  if (pool_count == std::size(storage)) {
    NoteUncountedMemory();
    return nullptr;
  }
  storage[pool_count] = pool;
  if (pool.reserved_bytes > 0U) any_pool_can_shrink = true;
  return &storage[pool_count++];
}

std::optional<uint64_t> ReadSize(const Pool& pool) {
  cuuint64_t bytes = 0;
  const std::optional<CUdevice> device =
      pool.handle == nullptr ? DeviceAt(pool.place.ordinal) : std::nullopt;
  const bool read =
      device ? get_graph_attribute(*device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes)
             : get_pool_attribute(pool.handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
  if (!read) NoteUncountedMemory();
  return read ? std::optional<uint64_t>(bytes) : std::nullopt;
}

uint64_t ThresholdOf(Pool& pool) {
  if (!pool.release_threshold) {
    cuuint64_t bytes = 0;
    get_pool_attribute(pool.handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes);
    pool.release_threshold = bytes;
  }
  return *pool.release_threshold;
}

// Whether a synchronize may shrink the pool. Graph memory shrinks only when it is trimmed.
bool CanShrink(Pool& pool) {
  return pool.handle != nullptr && pool.reserved_bytes > 0U &&
         pool.reserved_bytes > ThresholdOf(pool);
}

void RecordSize(Pool& pool, uint64_t bytes) {
  if (pool.place.memory != kPinned) UseDevice(pool.place.ordinal);
  pool.reserved_bytes = bytes;
  if (CanShrink(pool)) any_pool_can_shrink = true;
  EventMessage size(field::Event::kCudaPoolSize);
  size.Uint(field::CudaPoolSize::kPool, AddressOf(pool.handle))
      .Uint(field::CudaPoolSize::kReservedBytes, bytes)
      .Uint(field::CudaPoolSize::kMemory, pool.place.memory)
      .Uint(field::CudaPoolSize::kOrdinal, pool.place.ordinal);
  RecordEvent(size);
}

// Records the pools whose size has changed. Shrinking comes first, since another pool may have
// taken the memory, which must not count twice.
void RefreshAll() {
  static constinit std::optional<uint64_t> sizes[std::size(storage)];
  for (size_t i = 0; i < pool_count; ++i) {
    sizes[i] = ReadSize(storage[i]);
    if (sizes[i] && sizes[i] < storage[i].reserved_bytes) RecordSize(storage[i], *sizes[i]);
  }
  for (size_t i = 0; i < pool_count; ++i) {
    if (sizes[i] > storage[i].reserved_bytes.value_or(0)) RecordSize(storage[i], *sizes[i]);
  }
}

Pool* PoolOfBlock(CUdeviceptr block) {
  const auto [buffer_id, handle, ordinal] = FactsOfPointer(block);
  if (handle == nullptr) return nullptr;
  if (Pool* known = Find(handle)) return known;
  // No hook has seen this pool, so it is a device's default pool.
  return ordinal >= 0 ? Add({handle, {kDevice, static_cast<uint32_t>(ordinal)}}) : nullptr;
}

void RecordAsyncFailure(size_t size_bytes, CUmemoryPool handle, CUstream stream) {
  RefreshAll();
  const Pool* pool = handle != nullptr ? Find(handle) : nullptr;
  RecordFailure(CUDA_ERROR_OUT_OF_MEMORY,
                pool != nullptr ? pool->place : Place{kDevice, OrdinalOfStream(stream).value_or(0)},
                size_bytes);
}

// With a CUDA pool in place of BFC, TensorFlow and JAX still take their slab at start: they fill
// the pool with one block, which they free at once.
bool IsPreallocation(Pool& pool, size_t size_bytes) {
  if (!pools::IsCallFromXla(hook_caller)) return false;
  FixedString<24> digits;
  digits << size_bytes;
  return size_bytes == ThresholdOf(pool) ||
         GetVariable("TF_CUDA_MALLOC_ASYNC_SUPPORTED_PREALLOC") == digits.view();
}

void RecordAsyncBlock(CUdeviceptr block, size_t size_bytes, CUmemoryPool handle) {
  Pool* pool = handle != nullptr ? Find(handle) : nullptr;
  if (pool == nullptr) pool = PoolOfBlock(block);
  if (pool == nullptr) return NoteUncountedMemory();
  if (ReadSize(*pool) != pool->reserved_bytes) RefreshAll();
  EventMessage allocation(field::Event::kCudaAllocate);
  allocation.Uint(field::CudaAllocate::kAddress, block)
      .Uint(field::CudaAllocate::kSizeBytes, size_bytes)
      .Uint(field::CudaAllocate::kMemory, pool->place.memory)
      .Uint(field::CudaAllocate::kOrdinal, pool->place.ordinal)
      .Uint(field::CudaAllocate::kPool, AddressOf(pool->handle));
  if ((!std::exchange(pool->has_had_a_block, true) && IsPreallocation(*pool, size_bytes)) ||
      pools::IsBuildingPool()) {
    allocation.Uint(field::CudaAllocate::kPreallocation, 1);
  }
  RecordAllocation(allocation);
}

}  // namespace

void RefreshPools() {
  if (pool_count == 0) return;
  const RelaxedCapture relaxed;
  const auto held = Lock();
  RefreshAll();
}

void RefreshShrinkablePools() {
  if (!any_pool_can_shrink) return;
  const RelaxedCapture relaxed;
  const auto held = Lock();
  for (Pool& pool : Pools()) {
    if (!CanShrink(pool)) continue;
    if (const auto bytes = ReadSize(pool); bytes && bytes < pool.reserved_bytes) {
      RecordSize(pool, *bytes);
    }
  }
  any_pool_can_shrink = std::ranges::any_of(Pools(), CanShrink);
}

void RereadThreshold(CUmemoryPool handle) {
  {
    const auto held = Lock();
    Pool* pool = handle != nullptr ? Find(handle) : nullptr;
    if (pool == nullptr) return;
    pool->release_threshold.reset();
    any_pool_can_shrink = true;
  }
  // Another thread's synchronize may already have acted on the new threshold.
  RefreshPools();
}

void LookUpPoolCalls() {
  LookUpDeviceCalls();
  get_pool_attribute.get();
  get_graph_attribute.get();
}

void WatchGraphMemory(uint32_t ordinal) {
  UseDevice(ordinal);
  const auto held = Lock();
  const auto is_it = [&](Pool& pool) { return !pool.handle && pool.place.ordinal == ordinal; };
  if (std::ranges::none_of(Pools(), is_it)) Add({nullptr, {kDevice, ordinal}});
}

void RememberPool(const Pool& pool) {
  const auto held = Lock();
  if (pool.handle != nullptr && Find(pool.handle) == nullptr) Add(pool);
}

std::optional<Pool> ForgetPool(CUmemoryPool handle) {
  const auto held = Lock();
  Pool* found = Find(handle);
  if (found == nullptr) return std::nullopt;
  const Pool forgotten = *found;
  *found = storage[--pool_count];
  return forgotten;
}

void RecordAsyncRequest(CUresult result, const CUdeviceptr* block, size_t size_bytes,
                        CUmemoryPool pool, CUstream stream) {
  const bool made = result == CUDA_SUCCESS && *block != 0 && !WasCaptured(stream);
  if (!made && result != CUDA_ERROR_OUT_OF_MEMORY) return;
  {
    const RelaxedCapture relaxed;
    const auto held = Lock();
    if (!made) return RecordAsyncFailure(size_bytes, pool, stream);
    RecordAsyncBlock(*block, size_bytes, pool);
  }
  pools::NoteUnrecognisedPools();
}

}  // namespace truepeak::cuda

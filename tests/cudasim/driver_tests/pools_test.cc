#include <array>
#include <cstring>
#include <functional>
#include <thread>

#include "driver_tests/fixture.h"

namespace cudasim {
namespace {

using Pools = Driver;

cuuint64_t Attribute(CUmemoryPool pool, CUmemPool_attribute attribute) {
  cuuint64_t value = 0;
  EXPECT_OK(cuMemPoolGetAttribute(pool, attribute, &value));
  return value;
}

CUresult SetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, cuuint64_t value) {
  return cuMemPoolSetAttribute(pool, attribute, &value);
}

CUmemoryPool PoolOf(CUdeviceptr pointer) {
  CUmemoryPool pool = nullptr;
  EXPECT_OK(cuPointerGetAttribute(&pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, pointer));
  return pool;
}

TEST_F(Pools, TheLedgerTellsPoolMemoryFromPlainMemory) {
  Allocate(10);
  const CUdeviceptr block = AllocateAsync(200);
  std::memset(reinterpret_cast<void*>(block), 1, 200);
  EXPECT_EQ(Live(0, Kind::kDevice), kChunk + 10);
  EXPECT_EQ(Live(0, Kind::kReserved), kChunk);
  EXPECT_EQ(Live(0, Kind::kAllocated), 200U);
  EXPECT_EQ(Live(0, Kind::kUsed), 210U);
  ASSERT_OK(cuMemFree_v2(block));
  EXPECT_EQ(cudasim_usage(0, Kind::kUsed), (Usage{0, 210, 10}));
}

TEST_F(Pools, ReservedFallsAtEachKindOfSynchronize) {
  CUevent event = CreateEvent();
  const std::array<std::function<CUresult()>, 4> waits = {
      [] { return cuStreamSynchronize(nullptr); }, [&] { return cuEventSynchronize(event); },
      [] { return cuCtxSynchronize(); }, [&] { return cuCtxSynchronize_v2(FirstContext()); }};
  for (const auto& wait : waits) {
    ASSERT_OK(cuMemFreeAsync(AllocateAsync(kChunk + 1), nullptr));
    ASSERT_OK(cuStreamQuery(nullptr));
    EXPECT_EQ(Live(0), 2 * kChunk);
    ASSERT_OK(wait());
    EXPECT_EQ(Live(0), 0U);
  }
}

TEST_F(Pools, TheThresholdAndLiveBlocksHoldMemoryBack) {
  CUmemoryPool pool = CreatePool(OnDevice(0));
  ASSERT_OK(SetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, UINT64_MAX));
  const CUdeviceptr kept = AllocateFrom(pool, 1);
  ASSERT_OK(cuMemFreeAsync(AllocateFrom(pool, 4 * kChunk), nullptr));
  ASSERT_OK(cuCtxSynchronize());
  EXPECT_EQ(Live(0), 5 * kChunk);
  ASSERT_OK(SetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 3 * kChunk));
  ASSERT_OK(cuCtxSynchronize());
  EXPECT_EQ(Live(0), 3 * kChunk);
  ASSERT_OK(cuMemPoolTrimTo(pool, kChunk + 1));
  EXPECT_EQ(Attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 2 * kChunk);
  ASSERT_OK(cuMemPoolTrimTo(pool, 0));
  EXPECT_EQ(Live(0), kChunk);
  ASSERT_OK(cuMemFree_v2(kept));
  ASSERT_OK(cuMemPoolDestroy(pool));
}

TEST_F(Pools, HighWaterMarksCanOnlyBeReset) {
  CUmemoryPool pool = CreatePool(OnDevice(0));
  ASSERT_OK(cuMemFreeAsync(AllocateFrom(pool, 500), nullptr));
  ASSERT_OK(cuCtxSynchronize());
  EXPECT_EQ(Attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 500U);
  EXPECT_EQ(SetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, 1), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(SetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0));
  EXPECT_EQ(Attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 0U);
  EXPECT_EQ(Attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH), kChunk);
  ASSERT_OK(cuMemPoolDestroy(pool));
}

TEST_F(Pools, ADestroyedPoolLastsUntilItsLastBlockIsFreed) {
  CUmemoryPool pool = CreatePool(OnDevice(0));
  ASSERT_OK(cuDeviceSetMemPool(0, pool));
  const CUdeviceptr block = AllocateAsync(1);
  EXPECT_EQ(PoolOf(block), pool);
  ASSERT_OK(cuMemPoolDestroy(pool));
  EXPECT_EQ(cuMemPoolTrimTo(pool, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(Live(0), kChunk);
  ASSERT_OK(cuMemFreeAsync(block, nullptr));
  EXPECT_EQ(Live(0), 0U);

  CUmemoryPool current = nullptr;
  ASSERT_OK(cuDeviceGetMemPool(&current, 0));
  ASSERT_OK(cuDeviceGetDefaultMemPool(&pool, 0));
  EXPECT_EQ(current, pool);
  EXPECT_EQ(cuMemPoolDestroy(pool), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Pools, TheStreamChoosesTheDeviceUnlessAPoolIsNamed) {
  CUcontext second = Create(1);
  CUstream stream = CreateStream();
  CUmemoryPool pool = CreatePool(OnDevice(0));
  EXPECT_EQ(cuDeviceSetMemPool(1, pool), CUDA_ERROR_INVALID_VALUE);
  std::thread([&] {
    CUdeviceptr pointer = 0;
    EXPECT_EQ(cuMemAllocAsync(&pointer, 1, nullptr), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_OK(cuMemFreeAsync(AllocateAsync(30, stream), stream));
    EXPECT_OK(cuMemFreeAsync(AllocateFrom(pool, 4, stream), stream));
  }).join();
  EXPECT_EQ(cudasim_usage(1, Kind::kAllocated).peak_bytes, 30U);
  EXPECT_EQ(cudasim_usage(0, Kind::kAllocated).peak_bytes, 4U);
  ASSERT_OK(cuMemPoolDestroy(pool));
  ASSERT_OK(cuCtxDestroy_v2(second));
  EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(Pools, AHostPoolIsPinnedMemoryAndNoDevicesMemory) {
  CUmemoryPool pool = CreatePool({CU_MEM_LOCATION_TYPE_HOST, 99});
  ASSERT_OK(cuMemFreeAsync(AllocateFrom(pool, 1), nullptr));
  EXPECT_EQ(Live(kAllDevices, Kind::kPinned), kChunk);
  EXPECT_EQ(cudasim_usage(kAllDevices, Kind::kUsed), Usage{});
  ASSERT_OK(cuMemPoolDestroy(pool));
}

TEST_F(Pools, GrowthStopsAtTheDevicesSizeAndAtThePoolsOwnLimit) {
  CUmemoryPool pool = CreatePool(OnDevice(0), /*max_bytes=*/kChunk);
  CUdeviceptr pointer = 0;
  EXPECT_EQ(cuMemAllocFromPoolAsync(&pointer, kChunk + 1, pool, nullptr), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAllocAsync(&pointer, kDeviceBytes + 1, nullptr), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAllocAsync(&pointer, SIZE_MAX, nullptr), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cudasim_usage(0, Kind::kDevice), Usage{});
  ASSERT_OK(cuMemPoolDestroy(pool));
}

}  // namespace
}  // namespace cudasim

#include <thread>
#include <vector>

#include "driver_tests/fixture.h"

namespace cudasim {
namespace {

CUcontext Retain(CUdevice device) {
  CUcontext context = nullptr;
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, device));
  return context;
}

CUcontext Current() {
  CUcontext context = nullptr;
  EXPECT_OK(cuCtxGetCurrent(&context));
  return context;
}

TEST_F(Driver, EachThreadHasItsOwnContextStack) {
  CUcontext second = Create(1);
  EXPECT_EQ(Current(), second);
  std::thread([] {
    CUdeviceptr pointer = 0;
    EXPECT_EQ(cuMemAlloc_v2(&pointer, 1), CUDA_ERROR_INVALID_CONTEXT);
  }).join();
  EXPECT_OK(cuCtxDestroy_v2(second));
  EXPECT_EQ(Current(), FirstContext());
}

TEST_F(Driver, AContextDestroyedElsewhereStaysCurrentButUnusable) {
  CUcontext second = Create(1);
  std::thread([&] { EXPECT_OK(cuCtxDestroy_v2(second)); }).join();
  CUdeviceptr pointer = 0;
  EXPECT_EQ(cuMemAlloc_v2(&pointer, 1), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  CUcontext popped = nullptr;
  EXPECT_OK(cuCtxPopCurrent_v2(&popped));
  EXPECT_EQ(popped, second);
}

TEST_F(Driver, DestroyingAContextSparesStreamOrderedAndPhysicalMemory) {
  CUcontext second = Create(1);
  Allocate(100);
  CUdeviceptr ordered = 0;
  ASSERT_OK(cuMemAllocAsync(&ordered, 20, nullptr));
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 1};
  CUmemGenericAllocationHandle physical = 0;
  EXPECT_EQ(cuMemCreate(&physical, 1000, &properties, 0), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuMemCreate(&physical, 2 * kMiB, &properties, 0));
  EXPECT_OK(cuCtxDestroy_v2(second));
  EXPECT_EQ(Live(1, Kind::kUsed), 2 * kMiB + 20);
  EXPECT_OK(cuMemFreeAsync(ordered, nullptr));
  EXPECT_OK(cuMemRelease(physical));
  EXPECT_OK(cuCtxSynchronize());
  EXPECT_EQ(Live(1), 0U);
}

TEST_F(Driver, OnlyTheLastReleaseResetsThePrimaryContext) {
  Retain(1);
  ASSERT_OK(cuCtxPushCurrent_v2(Retain(1)));
  Allocate(100);
  EXPECT_OK(cuDevicePrimaryCtxRelease(1));
  EXPECT_EQ(Live(1), 100U);
  EXPECT_OK(cuDevicePrimaryCtxRelease_v2(1));
  EXPECT_EQ(Live(1), 0U);
  EXPECT_EQ(cuDevicePrimaryCtxRelease_v2(1), CUDA_ERROR_INVALID_CONTEXT);
  EXPECT_OK(cuCtxSetCurrent(nullptr));
  EXPECT_EQ(Current(), FirstContext());
}

TEST_F(Driver, ResetFreesThePrimaryContextsMemoryButDoesNotReleaseIt) {
  Allocate(5);
  ASSERT_OK(cuCtxPushCurrent_v2(Retain(0)));
  Allocate(100);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  EXPECT_EQ(Live(0), 5U);
  EXPECT_OK(cuDevicePrimaryCtxRelease_v2(0));
  EXPECT_OK(cuCtxPopCurrent_v2(nullptr));
}

TEST_F(Driver, ThreadsShareAContext) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([this] {
      EXPECT_OK(cuCtxSetCurrent(FirstContext()));
      for (int round = 0; round < 1000; ++round) {
        EXPECT_OK(cuMemFree_v2(Allocate(64)));
        Allocate(1);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(Live(0), 4000U);
}

}  // namespace
}  // namespace cudasim

#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "driver_tests/fixture.h"

namespace cudasim {
namespace {

TEST_F(Driver, TheLedgerKeepsThePeakOfEachWindow) {
  Allocate(100);
  EXPECT_OK(cuMemFree_v2(Allocate(5000)));
  EXPECT_EQ(cudasim_usage(0, Kind::kDevice), (Usage{0, 5100, 100}));
  cudasim_begin_window();
  CUcontext other = Create(1);
  Allocate(30);
  EXPECT_OK(cuCtxDestroy_v2(other));
  Allocate(7);
  EXPECT_EQ(cudasim_usage(0, Kind::kDevice), (Usage{100, 107, 107}));
  EXPECT_EQ(cudasim_usage(1, Kind::kDevice), (Usage{0, 30, 0}));
  EXPECT_EQ(cudasim_usage(kAllDevices, Kind::kDevice), (Usage{100, 130, 107}));
}

TEST_F(Driver, AFullDeviceRefusesAllButManagedMemory) {
  Allocate(kDeviceBytes - 10);
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  ASSERT_OK(cuMemGetInfo_v2(&free_bytes, &total_bytes));
  EXPECT_EQ(free_bytes, 10U);
  EXPECT_EQ(total_bytes, kDeviceBytes);
  CUdeviceptr pointer = 0;
  EXPECT_EQ(cuMemAlloc_v2(&pointer, 11), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_OK(cuMemAllocManaged(&pointer, 2 * kDeviceBytes, CU_MEM_ATTACH_GLOBAL));
}

TEST_F(Driver, FreedNeighboursAreReusedAsOneRange) {
  const std::array blocks = {Allocate(kMiB), Allocate(kMiB), Allocate(kMiB), Allocate(kMiB)};
  for (const int index : {0, 2, 1}) EXPECT_OK(cuMemFree_v2(blocks[index]));
  EXPECT_EQ(Allocate(3 * kMiB), blocks[0]);
}

TEST_F(Driver, APitchedBlockTakesPitchTimesHeight) {
  CUdeviceptr pointer = 0;
  size_t pitch = 0;
  EXPECT_EQ(cuMemAllocPitch_v2(&pointer, &pitch, 1000, 3, 5), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuMemAllocPitch_v2(&pointer, &pitch, 1000, 3, 4));
  EXPECT_GT(pitch, 1000U);
  EXPECT_EQ(Live(0), pitch * 3);
}

TEST_F(Driver, PinnedMemoryIsFreedOnlyByTheMatchingCall) {
  void* allocated = nullptr;
  ASSERT_OK(cuMemAllocHost_v2(&allocated, 1000));
  std::memset(allocated, 1, 1000);
  std::vector<char> own(200);
  ASSERT_OK(cuMemHostRegister_v2(own.data(), 200, 0));
  EXPECT_EQ(cuMemHostRegister_v2(&own[199], 1, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  EXPECT_EQ(cuMemFreeHost(own.data()), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemHostUnregister(allocated), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  EXPECT_EQ(Live(0, Kind::kPinned), 1200U);
  EXPECT_OK(cuMemFreeHost(allocated));
  EXPECT_OK(cuMemHostUnregister(own.data()));
  EXPECT_EQ(Live(0, Kind::kPinned), 0U);
}

TEST_F(Driver, APointersAttributesNameItsDeviceAndKind) {
  CUcontext second = Create(1);
  CUdeviceptr managed = 0;
  ASSERT_OK(cuMemAllocManaged(&managed, 100, CU_MEM_ATTACH_GLOBAL));
  int device = -1;
  unsigned int is_managed = 0;
  CUcontext context = nullptr;
  std::array attributes = {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                           CU_POINTER_ATTRIBUTE_CONTEXT};
  std::array<void*, 3> answers = {&device, &is_managed, &context};
  ASSERT_OK(cuPointerGetAttributes(3, attributes.data(), answers.data(), managed + 99));
  EXPECT_EQ(device, 1);
  EXPECT_EQ(is_managed, 1U);
  EXPECT_EQ(context, second);

  // Only the singular form refuses a pointer that it does not know.
  EXPECT_EQ(cuPointerGetAttribute(&device, attributes[0], managed + 100), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuPointerGetAttributes(3, attributes.data(), answers.data(), managed + 100));
  EXPECT_EQ(context, nullptr);
  ASSERT_OK(cuCtxDestroy_v2(second));
}

TEST_F(Driver, TheListenerHearsOfBlocksAndOfTheirPool) {
  using Heard = std::vector<std::pair<Change, std::uint64_t>>;
  Heard heard;
  cudasim_set_listener(
      [](Change change, const Allocation& allocation, void* list) {
        static_cast<Heard*>(list)->emplace_back(change, allocation.size_bytes);
      },
      &heard);
  EXPECT_OK(cuMemFree_v2(Allocate(5)));
  CUmemoryPool pool = CreatePool(OnDevice(0));
  const CUdeviceptr block = AllocateFrom(pool, 7);
  EXPECT_OK(cuMemPoolDestroy(pool));
  EXPECT_OK(cuMemFree_v2(block));
  cudasim_set_listener(nullptr, nullptr);

  EXPECT_EQ(heard, (Heard{{Change::kAllocated, 5},
                          {Change::kFreed, 5},
                          {Change::kPoolCreated, 0},
                          {Change::kPoolResized, kChunk},
                          {Change::kAllocated, 7},
                          {Change::kFreed, 7},
                          {Change::kPoolDestroyed, 0}}));
}

}  // namespace
}  // namespace cudasim

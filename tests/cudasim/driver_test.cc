// The simulator against the descriptions in cuda.h and the versions in cudaTypedefs.h.

#include <cuda.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "cudasim.h"

namespace cudasim {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kDeviceBytes = 64 * kMiB;

std::uint64_t Live(int device, Kind kind = Kind::kDevice) {
  return cudasim_usage(device, kind).current_bytes;
}

CUdeviceptr Allocate(size_t size_bytes) {
  CUdeviceptr pointer = 0;
  EXPECT_EQ(cuMemAlloc_v2(&pointer, size_bytes), CUDA_SUCCESS);
  return pointer;
}

CUcontext Create(CUdevice device) {
  CUcontext context = nullptr;
  EXPECT_EQ(cuCtxCreate_v2(&context, 0, device), CUDA_SUCCESS);
  return context;
}

CUcontext Retain(CUdevice device) {
  CUcontext context = nullptr;
  EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, device), CUDA_SUCCESS);
  return context;
}

CUcontext Current() {
  CUcontext context = nullptr;
  EXPECT_EQ(cuCtxGetCurrent(&context), CUDA_SUCCESS);
  return context;
}

// The export that a lookup leads to, or why there is none.
std::string Lookup(const char* name, int version, cuuint64_t flags = 0) {
  void* function = nullptr;
  CUdriverProcAddressQueryResult status{};
  if (cuGetProcAddress_v2(name, &function, version, flags, &status) != CUDA_SUCCESS) return "error";
  if (status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND) return "unknown";
  if (status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT) return "too old";
  Dl_info info{};
  return dladdr(function, &info) != 0 && info.dli_sname != nullptr ? info.dli_sname : "unnamed";
}

// cuInit cannot be undone, so these tests each take a new process.
class InitDeathTest : public testing::Test {
 protected:
  InitDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  [[noreturn]] static void ExitWithResultOfInit(const char* device_count) {
    setenv("CUDASIM_DEVICE_COUNT", device_count, /*overwrite=*/1);
    std::_Exit(cuInit(0));
  }
};

TEST_F(InitDeathTest, CallsFailBeforeInit) {
  int count = 0;
  EXPECT_EXIT(std::_Exit(cuDeviceGetCount(&count)),
              testing::ExitedWithCode(CUDA_ERROR_NOT_INITIALIZED), "");
}

TEST_F(InitDeathTest, FailsWithoutDevices) {
  EXPECT_EXIT(ExitWithResultOfInit("0"), testing::ExitedWithCode(CUDA_ERROR_NO_DEVICE), "");
}

TEST_F(InitDeathTest, NamesAMalformedVariable) {
  EXPECT_EXIT(ExitWithResultOfInit("two"), testing::ExitedWithCode(CUDA_ERROR_INVALID_VALUE),
              "CUDASIM_DEVICE_COUNT is 'two'");
}

TEST(EntryPoints, TheVersionSelectsTheNewestAbiThatItKnows) {
  EXPECT_EQ(Lookup("cuMemAlloc", 3010), "cuMemAlloc");
  EXPECT_EQ(Lookup("cuMemAlloc", 3020), "cuMemAlloc_v2");
  EXPECT_EQ(Lookup("cuMemAlloc", CUDA_VERSION), "cuMemAlloc_v2");
  EXPECT_EQ(Lookup("cuGetProcAddress", 11030), "cuGetProcAddress");
  EXPECT_EQ(Lookup("cuGetProcAddress", 12000), "cuGetProcAddress_v2");
  EXPECT_EQ(Lookup("cuMemAllocAsync", 11010), "too old");
  EXPECT_EQ(Lookup("cuMemAlloc_v2", 3020), "unknown");
  EXPECT_EQ(Lookup("cuMemAlloc", CUDA_VERSION + 10), "error");
}

TEST(EntryPoints, ThePerThreadFlagFallsBackToTheLegacyFunction) {
  constexpr auto kPerThread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  EXPECT_EQ(Lookup("cuMemAllocAsync", 11020, kPerThread), "cuMemAllocAsync_ptsz");
  EXPECT_EQ(Lookup("cuMemAllocAsync", 11020, CU_GET_PROC_ADDRESS_LEGACY_STREAM), "cuMemAllocAsync");
  EXPECT_EQ(Lookup("cuMemAlloc", 11020, kPerThread), "cuMemAlloc_v2");
}

TEST(Errors, AnUnknownCodeHasNoName) {
  const char* name = nullptr;
  ASSERT_EQ(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &name), CUDA_SUCCESS);
  EXPECT_STREQ(name, "CUDA_ERROR_OUT_OF_MEMORY");
  EXPECT_EQ(cuGetErrorName(static_cast<CUresult>(998), &name), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(name, nullptr);
}

// Two devices, with a new context on device 0 current.
class Driver : public testing::Test {
 protected:
  void SetUp() override {
    setenv("CUDASIM_DEVICE_COUNT", "2", /*overwrite=*/1);
    setenv("CUDASIM_DEVICE_BYTES", std::to_string(kDeviceBytes).c_str(), /*overwrite=*/1);
    ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
    context_ = Create(0);
    cudasim_begin_window();
  }

  void TearDown() override { EXPECT_EQ(cuCtxDestroy_v2(context_), CUDA_SUCCESS); }

  [[nodiscard]] CUcontext FirstContext() const { return context_; }

 private:
  CUcontext context_ = nullptr;
};

TEST_F(Driver, DevicesHaveDistinctUuids) {
  CUuuid first{};
  CUuuid second{};
  ASSERT_EQ(cuDeviceGetUuid_v2(&first, 0), CUDA_SUCCESS);
  ASSERT_EQ(cuDeviceGetUuid_v2(&second, 1), CUDA_SUCCESS);
  EXPECT_NE(std::memcmp(&first, &second, sizeof(CUuuid)), 0);
  EXPECT_EQ(cuDeviceGetUuid_v2(&first, 2), CUDA_ERROR_INVALID_DEVICE);
}

TEST_F(Driver, TheLedgerKeepsThePeakOfEachWindow) {
  Allocate(100);
  EXPECT_EQ(cuMemFree_v2(Allocate(5000)), CUDA_SUCCESS);
  EXPECT_EQ(cudasim_usage(0, Kind::kDevice), (Usage{0, 5100, 100}));
  cudasim_begin_window();
  CUcontext other = Create(1);
  Allocate(30);
  EXPECT_EQ(cuCtxDestroy_v2(other), CUDA_SUCCESS);
  Allocate(7);
  EXPECT_EQ(cudasim_usage(0, Kind::kDevice), (Usage{100, 107, 107}));
  EXPECT_EQ(cudasim_usage(1, Kind::kDevice), (Usage{0, 30, 0}));
  EXPECT_EQ(cudasim_usage(kAllDevices, Kind::kDevice), (Usage{100, 130, 107}));
}

TEST_F(Driver, AFullDeviceRefusesAllButManagedMemory) {
  Allocate(kDeviceBytes - 10);
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  ASSERT_EQ(cuMemGetInfo_v2(&free_bytes, &total_bytes), CUDA_SUCCESS);
  EXPECT_EQ(free_bytes, 10U);
  EXPECT_EQ(total_bytes, kDeviceBytes);
  CUdeviceptr pointer = 0;
  EXPECT_EQ(cuMemAlloc_v2(&pointer, 11), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAllocManaged(&pointer, 2 * kDeviceBytes, CU_MEM_ATTACH_GLOBAL), CUDA_SUCCESS);
}

TEST_F(Driver, FreedNeighboursAreReusedAsOneRange) {
  const std::array blocks = {Allocate(kMiB), Allocate(kMiB), Allocate(kMiB), Allocate(kMiB)};
  for (const int index : {0, 2, 1}) EXPECT_EQ(cuMemFree_v2(blocks[index]), CUDA_SUCCESS);
  EXPECT_EQ(Allocate(3 * kMiB), blocks[0]);
}

TEST_F(Driver, APitchedBlockTakesPitchTimesHeight) {
  CUdeviceptr pointer = 0;
  size_t pitch = 0;
  EXPECT_EQ(cuMemAllocPitch_v2(&pointer, &pitch, 1000, 3, 5), CUDA_ERROR_INVALID_VALUE);
  ASSERT_EQ(cuMemAllocPitch_v2(&pointer, &pitch, 1000, 3, 4), CUDA_SUCCESS);
  EXPECT_GT(pitch, 1000U);
  EXPECT_EQ(Live(0), pitch * 3);
}

TEST_F(Driver, PinnedMemoryIsFreedOnlyByTheMatchingCall) {
  void* allocated = nullptr;
  ASSERT_EQ(cuMemAllocHost_v2(&allocated, 1000), CUDA_SUCCESS);
  std::memset(allocated, 1, 1000);
  std::vector<char> own(200);
  ASSERT_EQ(cuMemHostRegister_v2(own.data(), 200, 0), CUDA_SUCCESS);
  EXPECT_EQ(cuMemHostRegister_v2(&own[199], 1, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  EXPECT_EQ(cuMemFreeHost(own.data()), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemHostUnregister(allocated), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  EXPECT_EQ(Live(0, Kind::kPinned), 1200U);
  EXPECT_EQ(cuMemFreeHost(allocated), CUDA_SUCCESS);
  EXPECT_EQ(cuMemHostUnregister(own.data()), CUDA_SUCCESS);
  EXPECT_EQ(Live(0, Kind::kPinned), 0U);
}

TEST_F(Driver, EachThreadHasItsOwnContextStack) {
  CUcontext second = Create(1);
  EXPECT_EQ(Current(), second);
  std::thread([] {
    CUdeviceptr pointer = 0;
    EXPECT_EQ(cuMemAlloc_v2(&pointer, 1), CUDA_ERROR_INVALID_CONTEXT);
  }).join();
  EXPECT_EQ(cuCtxDestroy_v2(second), CUDA_SUCCESS);
  EXPECT_EQ(Current(), FirstContext());
}

TEST_F(Driver, AContextDestroyedElsewhereStaysCurrentButUnusable) {
  CUcontext second = Create(1);
  std::thread([&] { EXPECT_EQ(cuCtxDestroy_v2(second), CUDA_SUCCESS); }).join();
  CUdeviceptr pointer = 0;
  EXPECT_EQ(cuMemAlloc_v2(&pointer, 1), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  CUcontext popped = nullptr;
  EXPECT_EQ(cuCtxPopCurrent_v2(&popped), CUDA_SUCCESS);
  EXPECT_EQ(popped, second);
}

TEST_F(Driver, DestroyingAContextSparesStreamOrderedAndPhysicalMemory) {
  CUcontext second = Create(1);
  Allocate(100);
  CUdeviceptr ordered = 0;
  ASSERT_EQ(cuMemAllocAsync(&ordered, 20, nullptr), CUDA_SUCCESS);
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 1};
  CUmemGenericAllocationHandle physical = 0;
  EXPECT_EQ(cuMemCreate(&physical, 1000, &properties, 0), CUDA_ERROR_INVALID_VALUE);
  ASSERT_EQ(cuMemCreate(&physical, 2 * kMiB, &properties, 0), CUDA_SUCCESS);
  EXPECT_EQ(cuCtxDestroy_v2(second), CUDA_SUCCESS);
  EXPECT_EQ(Live(1, Kind::kUsed), 2 * kMiB + 20);
  EXPECT_EQ(cuMemFreeAsync(ordered, nullptr), CUDA_SUCCESS);
  EXPECT_EQ(cuMemRelease(physical), CUDA_SUCCESS);
  EXPECT_EQ(cuCtxSynchronize(), CUDA_SUCCESS);
  EXPECT_EQ(Live(1), 0U);
}

TEST_F(Driver, OnlyTheLastReleaseResetsThePrimaryContext) {
  Retain(1);
  ASSERT_EQ(cuCtxPushCurrent_v2(Retain(1)), CUDA_SUCCESS);
  Allocate(100);
  EXPECT_EQ(cuDevicePrimaryCtxRelease(1), CUDA_SUCCESS);
  EXPECT_EQ(Live(1), 100U);
  EXPECT_EQ(cuDevicePrimaryCtxRelease_v2(1), CUDA_SUCCESS);
  EXPECT_EQ(Live(1), 0U);
  EXPECT_EQ(cuDevicePrimaryCtxRelease_v2(1), CUDA_ERROR_INVALID_CONTEXT);
  EXPECT_EQ(cuCtxSetCurrent(nullptr), CUDA_SUCCESS);
  EXPECT_EQ(Current(), FirstContext());
}

TEST_F(Driver, ResetFreesThePrimaryContextsMemoryButDoesNotReleaseIt) {
  Allocate(5);
  ASSERT_EQ(cuCtxPushCurrent_v2(Retain(0)), CUDA_SUCCESS);
  Allocate(100);
  EXPECT_EQ(cuDevicePrimaryCtxReset(0), CUDA_SUCCESS);
  EXPECT_EQ(Live(0), 5U);
  EXPECT_EQ(cuDevicePrimaryCtxRelease_v2(0), CUDA_SUCCESS);
  EXPECT_EQ(cuCtxPopCurrent_v2(nullptr), CUDA_SUCCESS);
}

TEST_F(Driver, ThreadsShareAContext) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([this] {
      EXPECT_EQ(cuCtxSetCurrent(FirstContext()), CUDA_SUCCESS);
      for (int round = 0; round < 1000; ++round) {
        EXPECT_EQ(cuMemFree_v2(Allocate(64)), CUDA_SUCCESS);
        Allocate(1);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(Live(0), 4000U);
}

}  // namespace
}  // namespace cudasim

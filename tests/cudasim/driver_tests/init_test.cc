#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "driver_tests/fixture.h"

namespace cudasim {
namespace {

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
    unsetenv("CUDA_VISIBLE_DEVICES");
    std::_Exit(cuInit(0));
  }

  // Prints the last byte of each device's UUID, on a machine with three cards.
  [[noreturn]] static void PrintCards(const char* selection) {
    setenv("CUDASIM_DEVICE_COUNT", "3", /*overwrite=*/1);
    setenv("CUDA_VISIBLE_DEVICES", selection, /*overwrite=*/1);
    const CUresult result = cuInit(0);
    CUuuid uuid{};
    std::fputs("cards ", stderr);
    for (int device = 0; cuDeviceGetUuid_v2(&uuid, device) == CUDA_SUCCESS; ++device) {
      std::fprintf(stderr, "%d", uuid.bytes[15]);
      if (cudasim_card(device) != uuid.bytes[15]) std::abort();
    }
    std::fputs(";", stderr);
    std::_Exit(result);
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

TEST_F(InitDeathTest, VisibleDevicesAreRenumberedAndKeepTheirUuids) {
  EXPECT_EXIT(PrintCards("2,0"), testing::ExitedWithCode(CUDA_SUCCESS), "cards 20;");
  EXPECT_EXIT(PrintCards("GPU-c0da5130-0123-4567-89ab-cdef00000001,2"),
              testing::ExitedWithCode(CUDA_SUCCESS), "cards 12;");
}

TEST_F(InitDeathTest, AnInvalidEntryEndsTheVisibleDevices) {
  EXPECT_EXIT(PrintCards("0,2,-1,1"), testing::ExitedWithCode(CUDA_SUCCESS), "cards 02;");
  EXPECT_EXIT(PrintCards("1,GPU-c0da"), testing::ExitedWithCode(CUDA_SUCCESS), "cards 1;");
  EXPECT_EXIT(PrintCards(""), testing::ExitedWithCode(CUDA_ERROR_NO_DEVICE), "cards ;");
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
  EXPECT_EQ(Lookup("cuStreamBeginCapture", 10010, kPerThread), "cuStreamBeginCapture_v2_ptsz");
  EXPECT_EQ(Lookup("cuMemAlloc", 11020, kPerThread), "cuMemAlloc_v2");
}

TEST(Errors, AnUnknownCodeHasNoName) {
  const char* name = nullptr;
  ASSERT_OK(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &name));
  EXPECT_STREQ(name, "CUDA_ERROR_OUT_OF_MEMORY");
  EXPECT_EQ(cuGetErrorName(static_cast<CUresult>(998), &name), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(name, nullptr);
}

TEST_F(Driver, DevicesHaveDistinctUuids) {
  CUuuid first{};
  CUuuid second{};
  ASSERT_OK(cuDeviceGetUuid_v2(&first, 0));
  ASSERT_OK(cuDeviceGetUuid_v2(&second, 1));
  EXPECT_NE(std::memcmp(&first, &second, sizeof(CUuuid)), 0);
  EXPECT_EQ(cuDeviceGetUuid_v2(&first, 2), CUDA_ERROR_INVALID_DEVICE);
}

}  // namespace
}  // namespace cudasim

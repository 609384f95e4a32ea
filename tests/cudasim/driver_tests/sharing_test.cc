#include <unistd.h>

#include <cstdint>

#include "driver_tests/fixture.h"

namespace cudasim {
namespace {

using Sharing = Driver;

constexpr auto kFile = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

void* AsHandle(std::intptr_t file) { return reinterpret_cast<void*>(file); }

TEST_F(Sharing, AnOpenedBlockIsCountedByReferenceAndOwnsNothing) {
  CUipcMemHandle handle{};
  ASSERT_OK(cuIpcGetMemHandle(&handle, Allocate(100)));
  CUdeviceptr first = 0;
  CUdeviceptr second = 0;
  ASSERT_OK(cuIpcOpenMemHandle_v2(&first, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  ASSERT_OK(cuIpcOpenMemHandle_v2(&second, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  EXPECT_EQ(first, second);
  EXPECT_EQ(cuMemFree_v2(first), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuIpcCloseMemHandle(first));
  ASSERT_OK(cuIpcCloseMemHandle(first));
  EXPECT_EQ(cuIpcCloseMemHandle(first), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cudasim_usage(0, Kind::kDevice), (Usage{0, 100, 100}));
}

TEST_F(Sharing, OnlyAHandleCreatedAsShareableCanBeExported) {
  int file = -1;
  CUmemGenericAllocationHandle handle = CreatePhysical(kGranule, OnDevice(0));
  EXPECT_EQ(cuMemExportToShareableHandle(&file, handle, kFile, 0), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuMemRelease(handle));

  CUmemAllocationProp properties = PhysicalProperties(OnDevice(0));
  properties.requestedHandleTypes = kFile;
  ASSERT_OK(cuMemCreate(&handle, kGranule, &properties, 0));
  ASSERT_OK(cuMemExportToShareableHandle(&file, handle, kFile, 0));
  CUmemGenericAllocationHandle imported = 0;
  ASSERT_OK(cuMemImportFromShareableHandle(&imported, AsHandle(file), kFile));
  close(file);
  ASSERT_OK(cuMemRelease(imported));
  EXPECT_EQ(cudasim_usage(0, Kind::kDevice), (Usage{0, kGranule, kGranule}));
  ASSERT_OK(cuMemRelease(handle));
}

TEST_F(Sharing, AnImportedPoolOnlyImports) {
  CUmemPoolProps properties = PoolProperties(OnDevice(0));
  properties.handleTypes = kFile;
  CUmemoryPool pool = nullptr;
  ASSERT_OK(cuMemPoolCreate(&pool, &properties));
  const CUdeviceptr block = AllocateFrom(pool, 100);
  int file = -1;
  CUmemPoolPtrExportData data{};
  ASSERT_OK(cuMemPoolExportToShareableHandle(&file, pool, kFile, 0));
  ASSERT_OK(cuMemPoolExportPointer(&data, block));

  CUmemoryPool imported = nullptr;
  ASSERT_OK(cuMemPoolImportFromShareableHandle(&imported, AsHandle(file), kFile, 0));
  close(file);
  CUdeviceptr pointer = 0;
  EXPECT_EQ(cuMemAllocFromPoolAsync(&pointer, 1, imported, nullptr), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuMemPoolImportPointer(&pointer, imported, &data));
  ASSERT_OK(cuMemFreeAsync(pointer, nullptr));
  ASSERT_OK(cuMemPoolDestroy(imported));
  EXPECT_EQ(cudasim_usage(0, Kind::kUsed), (Usage{0, 100, 100}));
  EXPECT_EQ(cudasim_usage(0, Kind::kDevice), (Usage{0, kChunk, kChunk}));
  ASSERT_OK(cuMemFree_v2(block));
  ASSERT_OK(cuMemPoolDestroy(pool));
}

}  // namespace
}  // namespace cudasim

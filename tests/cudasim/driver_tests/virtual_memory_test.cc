#include <array>
#include <cstring>

#include "driver_tests/fixture.h"

namespace cudasim {
namespace {

using Handle = CUmemGenericAllocationHandle;

// With a reservation of four granules.
class VirtualMemory : public Driver {
 protected:
  void SetUp() override {
    Driver::SetUp();
    ASSERT_OK(cuMemAddressReserve(&base_, 4 * kGranule, 0, 0, 0));
  }

  void TearDown() override {
    EXPECT_OK(cuMemAddressFree(base_, 4 * kGranule));
    Driver::TearDown();
  }

  [[nodiscard]] CUdeviceptr At(size_t granule) const { return base_ + granule * kGranule; }

 private:
  CUdeviceptr base_ = 0;
};

TEST_F(VirtualMemory, OnlyCreatingCostsAnything) {
  EXPECT_EQ(Live(0), 0U);
  const Handle handle = CreatePhysical(kGranule, OnDevice(1));
  ASSERT_OK(cuMemMap(At(0), kGranule, 0, handle, 0));
  ASSERT_OK(cuMemMap(At(2), kGranule, 0, handle, 0));
  ASSERT_OK(cuMemUnmap(At(0), kGranule));
  ASSERT_OK(cuMemUnmap(At(2), kGranule));
  EXPECT_EQ(cudasim_usage(1, Kind::kUsed), (Usage{0, kGranule, kGranule}));
  ASSERT_OK(cuMemRelease(handle));
  EXPECT_EQ(cuMemRelease(handle), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(VirtualMemory, MemoryLastsUntilEveryReferenceAndMappingIsGone) {
  const Handle handle = CreatePhysical(kGranule, OnDevice(0));
  ASSERT_OK(cuMemMap(At(0), kGranule, 0, handle, 0));
  ASSERT_OK(cuMemRelease(handle));
  Handle retained = 0;
  ASSERT_OK(cuMemRetainAllocationHandle(&retained, reinterpret_cast<void*>(At(0) + 5)));
  EXPECT_EQ(retained, handle);
  ASSERT_OK(cuMemUnmap(At(0), kGranule));
  EXPECT_EQ(Live(0), kGranule);
  ASSERT_OK(cuMemRelease(retained));
  EXPECT_EQ(Live(0), 0U);
}

TEST_F(VirtualMemory, AnUnmapTakesWholeAdjacentMappingsOnly) {
  const std::array handles = {CreatePhysical(2 * kGranule, OnDevice(0)),
                              CreatePhysical(kGranule, OnDevice(0))};
  ASSERT_OK(cuMemMap(At(0), 2 * kGranule, 0, handles[0], 0));
  EXPECT_EQ(cuMemMap(At(1), kGranule, 0, handles[1], 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemMap(At(4), kGranule, 0, handles[1], 0), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuMemMap(At(2), kGranule, 0, handles[1], 0));
  for (const Handle handle : handles) ASSERT_OK(cuMemRelease(handle));

  EXPECT_EQ(cuMemUnmap(At(0), kGranule), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemUnmap(At(1), 2 * kGranule), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemUnmap(At(0), 4 * kGranule), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemAddressFree(At(0), 4 * kGranule), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(Live(0), 3 * kGranule);
  ASSERT_OK(cuMemUnmap(At(0), 3 * kGranule));
  EXPECT_EQ(Live(0), 0U);
}

TEST_F(VirtualMemory, AMappingIsUsableOnceAccessIsSet) {
  const Handle handle = CreatePhysical(kGranule, OnDevice(1));
  const CUmemAccessDesc access = {OnDevice(1), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  EXPECT_EQ(cuMemSetAccess(At(1), kGranule, &access, 1), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuMemMap(At(1), kGranule, 0, handle, 0));
  unsigned long long flags = 1;
  ASSERT_OK(cuMemGetAccess(&flags, &access.location, At(1)));
  EXPECT_EQ(flags, CU_MEM_ACCESS_FLAGS_PROT_NONE);
  ASSERT_OK(cuMemSetAccess(At(1), kGranule, &access, 1));
  std::memset(reinterpret_cast<void*>(At(1)), 1, kGranule);

  CUdeviceptr start = 0;
  ASSERT_OK(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, At(1) + 1));
  EXPECT_EQ(start, At(0));
  ASSERT_OK(cuMemGetAddressRange_v2(&start, nullptr, At(1) + 1));
  EXPECT_EQ(start, At(1));
  ASSERT_OK(cuMemUnmap(At(1), kGranule));
  ASSERT_OK(cuMemRelease(handle));
}

TEST_F(VirtualMemory, AHostLocationIsPinnedAndMayExceedTheDevice) {
  const CUmemAllocationProp on_device = PhysicalProperties(OnDevice(0));
  Handle handle = 0;
  EXPECT_EQ(cuMemCreate(&handle, 2 * kDeviceBytes, &on_device, 0), CUDA_ERROR_OUT_OF_MEMORY);
  handle = CreatePhysical(2 * kDeviceBytes, {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0});
  EXPECT_EQ(Live(kAllDevices, Kind::kPinned), 2 * kDeviceBytes);
  EXPECT_EQ(Live(kAllDevices, Kind::kDevice), 0U);
  ASSERT_OK(cuMemRelease(handle));
}

}  // namespace
}  // namespace cudasim

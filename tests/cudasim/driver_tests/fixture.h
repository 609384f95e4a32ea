// The tests in this folder hold the simulator to the descriptions in cuda.h and the versions in
// cudaTypedefs.h.

#pragma once

#include <cuda.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <string>

#include "cudasim.h"

#define ASSERT_OK(call) ASSERT_EQ(call, CUDA_SUCCESS)
#define EXPECT_OK(call) EXPECT_EQ(call, CUDA_SUCCESS)

namespace cudasim {

inline constexpr size_t kMiB = size_t{1} << 20;
inline constexpr size_t kGranule = 2 * kMiB;
inline constexpr size_t kChunk = 32 * kMiB;
inline constexpr size_t kDeviceBytes = 256 * kMiB;

inline std::uint64_t Live(int device, Kind kind = Kind::kDevice) {
  return cudasim_usage(device, kind).current_bytes;
}

inline CUmemLocation OnDevice(CUdevice device) { return {CU_MEM_LOCATION_TYPE_DEVICE, device}; }

inline CUmemPoolProps PoolProperties(CUmemLocation location) {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = location;
  return properties;
}

inline CUmemAllocationProp PhysicalProperties(CUmemLocation location) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = location;
  return properties;
}

// Calls that must succeed.

inline CUcontext Create(CUdevice device) {
  CUcontext context = nullptr;
  EXPECT_OK(cuCtxCreate_v2(&context, 0, device));
  return context;
}

inline CUstream CreateStream() {
  CUstream stream = nullptr;
  EXPECT_OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  return stream;
}

inline CUevent CreateEvent() {
  CUevent event = nullptr;
  EXPECT_OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
  return event;
}

inline CUmemoryPool CreatePool(CUmemLocation location, size_t max_bytes = 0) {
  CUmemPoolProps properties = PoolProperties(location);
  properties.maxSize = max_bytes;
  CUmemoryPool pool = nullptr;
  EXPECT_OK(cuMemPoolCreate(&pool, &properties));
  return pool;
}

inline CUmemGenericAllocationHandle CreatePhysical(size_t size_bytes, CUmemLocation location) {
  const CUmemAllocationProp properties = PhysicalProperties(location);
  CUmemGenericAllocationHandle handle = 0;
  EXPECT_OK(cuMemCreate(&handle, size_bytes, &properties, 0));
  return handle;
}

inline CUdeviceptr Allocate(size_t size_bytes) {
  CUdeviceptr pointer = 0;
  EXPECT_OK(cuMemAlloc_v2(&pointer, size_bytes));
  return pointer;
}

inline CUdeviceptr AllocateAsync(size_t size_bytes, CUstream stream = nullptr) {
  CUdeviceptr pointer = 0;
  EXPECT_OK(cuMemAllocAsync(&pointer, size_bytes, stream));
  return pointer;
}

inline CUdeviceptr AllocateFrom(CUmemoryPool pool, size_t size_bytes, CUstream stream = nullptr) {
  CUdeviceptr pointer = 0;
  EXPECT_OK(cuMemAllocFromPoolAsync(&pointer, size_bytes, pool, stream));
  return pointer;
}

// Two empty devices, with a new context on device 0 current. A test must free whatever memory
// would outlive that context.
class Driver : public testing::Test {
 protected:
  void SetUp() override {
    setenv("CUDASIM_DEVICE_COUNT", "2", /*overwrite=*/1);
    setenv("CUDASIM_DEVICE_BYTES", std::to_string(kDeviceBytes).c_str(), /*overwrite=*/1);
    unsetenv("CUDA_VISIBLE_DEVICES");
    ASSERT_OK(cuInit(0));
    context_ = Create(0);
    cudasim_begin_window();
  }

  void TearDown() override {
    EXPECT_OK(cuCtxSynchronize_v2(context_));
    for (const CUdevice device : {0, 1}) EXPECT_OK(cuDeviceGraphMemTrim(device));
    EXPECT_OK(cuCtxDestroy_v2(context_));
    for (const Kind kind : {Kind::kDevice, Kind::kManaged, Kind::kPinned, Kind::kReserved,
                            Kind::kAllocated, Kind::kUsed}) {
      EXPECT_EQ(Live(kAllDevices, kind), 0U) << "kind " << static_cast<int>(kind);
    }
  }

  [[nodiscard]] CUcontext FirstContext() const { return context_; }

 private:
  CUcontext context_ = nullptr;
};

}  // namespace cudasim

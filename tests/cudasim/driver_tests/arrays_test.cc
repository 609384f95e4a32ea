#include <cstdint>

#include "driver_tests/fixture.h"

namespace cudasim {
namespace {

using Arrays = Driver;
using Shape = CUDA_ARRAY3D_DESCRIPTOR;

std::uint64_t MipmapBytes(const Shape& shape, unsigned int level_count) {
  CUmipmappedArray mipmap = nullptr;
  EXPECT_OK(cuMipmappedArrayCreate(&mipmap, &shape, level_count));
  const std::uint64_t size_bytes = Live(0);
  EXPECT_OK(cuMipmappedArrayDestroy(mipmap));
  return size_bytes;
}

TEST_F(Arrays, AMissingDimensionCountsAsOne) {
  const CUDA_ARRAY_DESCRIPTOR line = {100, 0, CU_AD_FORMAT_HALF, 4};
  CUarray array = nullptr;
  ASSERT_OK(cuArrayCreate_v2(&array, &line));
  EXPECT_EQ(Live(0, Kind::kUsed), 800U);
  ASSERT_OK(cuArrayDestroy(array));
  EXPECT_EQ(cuArrayDestroy(array), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(Arrays, LevelsHalveEveryExtentButTheLayers) {
  Shape shape = {8, 2, 4, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0};
  EXPECT_EQ(MipmapBytes(shape, 0), 64U);
  EXPECT_EQ(MipmapBytes(shape, 99), 64U + 8 + 2 + 1);
  shape.Flags = CUDA_ARRAY3D_LAYERED;
  EXPECT_EQ(MipmapBytes(shape, 3), 4U * (16 + 4 + 2));
}

TEST_F(Arrays, SparseAndDeferredArraysOwnNothing) {
  for (const unsigned int flags : {CUDA_ARRAY3D_SPARSE, CUDA_ARRAY3D_DEFERRED_MAPPING}) {
    EXPECT_EQ(MipmapBytes({16'384, 16'384, 0, CU_AD_FORMAT_FLOAT, 4, flags}, 2), 0U);
  }
}

TEST_F(Arrays, RefusesWhatCannotBeMade) {
  const auto create = [](const Shape& shape) {
    CUarray array = nullptr;
    return cuArray3DCreate_v2(&array, &shape);
  };
  EXPECT_EQ(create({16'384, 16'384, 0, CU_AD_FORMAT_FLOAT, 4, 0}), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(create({4, 4, 0, CU_AD_FORMAT_FLOAT, 3, 0}), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(create({4, 0, 4, CU_AD_FORMAT_FLOAT, 1, 0}), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(create({4, 4, 5, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP}),
            CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Arrays, EndWithTheirContextAndALevelWithItsParent) {
  CUcontext second = Create(1);
  const Shape shape = {4, 4, 0, CU_AD_FORMAT_FLOAT, 1, 0};
  CUarray array = nullptr;
  CUmipmappedArray mipmap = nullptr;
  ASSERT_OK(cuArray3DCreate_v2(&array, &shape));
  ASSERT_OK(cuMipmappedArrayCreate(&mipmap, &shape, 2));
  ASSERT_OK(cuMipmappedArrayGetLevel(&array, mipmap, 1));
  EXPECT_EQ(cuArrayDestroy(array), CUDA_ERROR_INVALID_HANDLE);
  ASSERT_OK(cuCtxDestroy_v2(second));
  EXPECT_EQ(cudasim_usage(1, Kind::kDevice), (Usage{0, 64 + 64 + 16, 0}));
}

}  // namespace
}  // namespace cudasim

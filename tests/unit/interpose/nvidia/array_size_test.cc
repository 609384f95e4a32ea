// The formats that the simulated driver lacks. The sizes follow from each format's own definition.

#include <gtest/gtest.h>

#include "interpose/nvidia/driver/arrays.h"

namespace truepeak::cuda {
namespace {

uint64_t BytesOf8By8(CUarray_format format, unsigned channels) {
  return EstimateBytes(CUDA_ARRAY_DESCRIPTOR{8, 8, format, channels});
}

TEST(ArraySize, ACompressedBlockOfFourByFourTakesEightOrSixteenBytes) {
  EXPECT_EQ(BytesOf8By8(CU_AD_FORMAT_BC1_UNORM, 4), 4 * 8);
  EXPECT_EQ(BytesOf8By8(CU_AD_FORMAT_BC4_SNORM, 1), 4 * 8);
  EXPECT_EQ(BytesOf8By8(CU_AD_FORMAT_BC3_UNORM, 4), 4 * 16);
  EXPECT_EQ(BytesOf8By8(CU_AD_FORMAT_BC6H_UF16, 3), 4 * 16);
}

TEST(ArraySize, VideoHasALumaPlaneAndTwoOfChroma) {
  EXPECT_EQ(BytesOf8By8(CU_AD_FORMAT_NV12, 3), 64 + 2 * 16);
  EXPECT_EQ(BytesOf8By8(CU_AD_FORMAT_NV16, 3), 64 + 2 * 32);
  EXPECT_EQ(BytesOf8By8(CU_AD_FORMAT_P216, 3), (64 + 2 * 32) * 2);
  EXPECT_EQ(BytesOf8By8(CU_AD_FORMAT_Y444_PLANAR8, 3), 3 * 64);
  EXPECT_EQ(BytesOf8By8(CU_AD_FORMAT_YUV444_16bit_SemiPlanar, 3), 3 * 64 * 2);
}

TEST(ArraySize, APackedPixelIsOneWord) {
  EXPECT_EQ(BytesOf8By8(CU_AD_FORMAT_UNORM_INT_101010_2, 4), 64 * 4);
  EXPECT_EQ(BytesOf8By8(CU_AD_FORMAT_Y410, 3), 64 * 4);
}

}  // namespace
}  // namespace truepeak::cuda

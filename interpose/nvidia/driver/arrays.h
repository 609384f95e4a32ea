#pragma once

#include "interpose/nvidia/driver/blocks.h"

// An array's layout is the driver's secret, so its size is estimated from its elements.
namespace truepeak::cuda {

// 0 for a sparse or deferred array, whose memory is mapped in from elsewhere.
uint64_t EstimateBytes(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned levels = 1);

inline uint64_t EstimateBytes(const CUDA_ARRAY_DESCRIPTOR& array) {
  return EstimateBytes({array.Width, array.Height, 0, array.Format, array.NumChannels, 0});
}

CUresult CreateArray(auto real, auto* array, const auto* descriptor, auto... levels) {
  const CUresult result = real(array, descriptor, levels...);
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY) return result;
  if (const uint64_t size_bytes = EstimateBytes(*descriptor, levels...); size_bytes != 0) {
    RecordRequest(result, kDevice, result == CUDA_SUCCESS ? AddressOf(*array) : 0, size_bytes,
                  /*is_array=*/true);
  }
  return result;
}

}  // namespace truepeak::cuda

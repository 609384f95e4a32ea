// Asks for blocks on both sides of the limit of ../preloads/quota.cc.

#include "scenarios.h"

namespace gpu {

void OverQuota(const Gpu& gpu, Tally& tally) {
  CUresult above_the_quota = CUDA_SUCCESS;
  tally.Step("over_quota", [&] {
    CUdeviceptr block = 0;
    Expect(gpu.cuMemAlloc(&block, 5 * kMiB));
    tally.AddPlain(5 * kMiB);
    above_the_quota = gpu.cuMemAlloc(&block, 1025 * kMiB);
    if (above_the_quota == CUDA_SUCCESS) tally.AddPlain(1025 * kMiB);
  });
  std::cout << AsJson({{"refused", above_the_quota == CUDA_ERROR_OUT_OF_MEMORY}}) << "\n";
}

}  // namespace gpu

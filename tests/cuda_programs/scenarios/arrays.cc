#include "scenarios.h"
#include "step.h"

namespace cuda_programs {

void Arrays(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  const auto array = [&](const char* phase, const CUDA_ARRAY3D_DESCRIPTOR& shape) {
    const Step step(cuda.ledger, phase);
    CUarray handle = nullptr;
    Expect(cuda.cuArray3DCreate_v2(&handle, &shape));
    Expect(cuda.cuArrayDestroy(handle));
  };
  const auto mipmap = [&](const char* phase, const CUDA_ARRAY3D_DESCRIPTOR& shape,
                          unsigned int level_count) {
    const Step step(cuda.ledger, phase);
    CUmipmappedArray handle = nullptr;
    Expect(cuda.cuMipmappedArrayCreate(&handle, &shape, level_count));
    Expect(cuda.cuMipmappedArrayDestroy(handle));
  };
  {
    const Step step(cuda.ledger, "line");
    const CUDA_ARRAY_DESCRIPTOR shape = {100, 0, CU_AD_FORMAT_HALF, 4};
    CUarray handle = nullptr;
    Expect(cuda.cuArrayCreate_v2(&handle, &shape));
    Expect(cuda.cuArrayDestroy(handle));
  }
  array("volume", {10, 20, 30, CU_AD_FORMAT_FLOAT, 2, 0});
  array("sparse", {512, 512, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SPARSE});
  array("deferred", {512, 512, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_DEFERRED_MAPPING});
  mipmap("levels", {8, 2, 4, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0}, 3);
  mipmap("too_many_levels", {8, 2, 4, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0}, 99);
  mipmap("no_levels", {8, 2, 4, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0}, 0);
  mipmap("layers", {8, 2, 4, CU_AD_FORMAT_UNSIGNED_INT8, 1, CUDA_ARRAY3D_LAYERED}, 3);
  mipmap("cubemap", {4, 4, 6, CU_AD_FORMAT_SIGNED_INT16, 1, CUDA_ARRAY3D_CUBEMAP}, 2);
}

}  // namespace cuda_programs

#include <vector>

#include "random/family.h"

namespace cuda_programs {
namespace {

class ArrayFamily : public Family {
 public:
  using Family::Family;

  void Call() override {
    if (arrays_.empty() || world_.OneIn(2)) {
      Create();
      return;
    }
    const Array array = world_.Take(arrays_);
    Expect(array.plain != nullptr ? cuda_.cuArrayDestroy(array.plain)
                                  : cuda_.cuMipmappedArrayDestroy(array.mipmap));
  }

  void LeaveContext(CUcontext context) override {
    std::erase_if(arrays_, [&](const Array& array) { return array.owner == context; });
  }

 private:
  struct Array {
    CUcontext owner;
    CUarray plain = nullptr;
    CUmipmappedArray mipmap = nullptr;
  };

  std::size_t Extent() { return 1 + world_.Below(std::size_t{2} << world_.Below(10)); }

  CUDA_ARRAY3D_DESCRIPTOR Shape() {
    constexpr CUarray_format kFormats[] = {CU_AD_FORMAT_UNSIGNED_INT8,  CU_AD_FORMAT_UNSIGNED_INT16,
                                           CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT8,
                                           CU_AD_FORMAT_SIGNED_INT16,   CU_AD_FORMAT_SIGNED_INT32,
                                           CU_AD_FORMAT_HALF,           CU_AD_FORMAT_FLOAT};
    constexpr unsigned int kFlags[] = {
        0, 0, 0, CUDA_ARRAY3D_LAYERED, CUDA_ARRAY3D_SPARSE, CUDA_ARRAY3D_DEFERRED_MAPPING};
    CUDA_ARRAY3D_DESCRIPTOR shape = {Extent(),
                                     Extent(),
                                     Extent(),
                                     kFormats[world_.Below(8)],
                                     1U << world_.Below(3),
                                     kFlags[world_.Below(6)]};
    if (shape.Flags != CUDA_ARRAY3D_LAYERED && world_.OneIn(2)) shape.Depth = 0;
    if ((shape.Flags == CUDA_ARRAY3D_LAYERED || shape.Depth == 0) && world_.OneIn(3))
      shape.Height = 0;
    return shape;
  }

  void Create() {
    const CUDA_ARRAY3D_DESCRIPTOR shape = Shape();
    const CUDA_ARRAY_DESCRIPTOR flat = {shape.Width, shape.Height, shape.Format, shape.NumChannels};
    Array array = {world_.Current().handle};
    CUresult result = CUDA_SUCCESS;
    switch (world_.Below(3)) {
      case 0:
        result = cuda_.cuArrayCreate_v2(&array.plain, &flat);
        break;
      case 1:
        result = cuda_.cuArray3DCreate_v2(&array.plain, &shape);
        break;
      default:
        result = cuda_.cuMipmappedArrayCreate(&array.mipmap, &shape, world_.Below(12));
    }
    if (Fitted(result)) arrays_.push_back(array);
  }

  std::vector<Array> arrays_;
};

}  // namespace

std::unique_ptr<Family> RandomArrays(World& world) { return std::make_unique<ArrayFamily>(world); }

}  // namespace cuda_programs

#include <cstdint>
#include <vector>

#include "random/family.h"
#include "step.h"

namespace cuda_programs {
namespace {

class PoolFamily : public Family {
 public:
  explicit PoolFamily(World& world) : Family(world) {
    for (CUdevice device = 0; device < kDeviceCount; ++device) {
      pools_.push_back({DefaultPool(cuda_, device), OnDevice(device)});
    }
  }

  void Call() override {
    const std::size_t choice = world_.Below(100);
    if (choice < 65) {
      if (blocks_.size() <= world_.Below(16)) {
        Allocate();
      } else {
        Free(world_.Take(blocks_));
      }
    } else if (choice < 78) {
      Synchronize();
    } else if (choice < 90) {
      Adjust(world_.Pick(pools_));
    } else {
      CreateOrDestroy();
    }
  }

 private:
  struct Pool {
    CUmemoryPool handle;
    CUmemLocation location;
  };

  void Allocate() {
    const auto [stream, per_thread] = world_.AnyStream();
    const std::size_t size_bytes = world_.Size();
    CUdeviceptr pointer = 0;
    CUresult result = CUDA_SUCCESS;
    if (world_.OneIn(2)) {
      const auto allocate = per_thread ? cuda_.cuMemAllocAsync_ptsz : cuda_.cuMemAllocAsync;
      result = allocate(&pointer, size_bytes, stream);
    } else {
      const auto allocate =
          per_thread ? cuda_.cuMemAllocFromPoolAsync_ptsz : cuda_.cuMemAllocFromPoolAsync;
      result = allocate(&pointer, size_bytes, world_.Pick(pools_).handle, stream);
    }
    if (Fitted(result)) blocks_.push_back(pointer);
  }

  void Free(CUdeviceptr pointer) {
    if (world_.OneIn(4)) {
      Expect(cuda_.cuMemFree_v2(pointer));
      return;
    }
    const auto [stream, per_thread] = world_.AnyStream();
    Expect((per_thread ? cuda_.cuMemFreeAsync_ptsz : cuda_.cuMemFreeAsync)(pointer, stream));
  }

  void Synchronize() {
    switch (world_.Below(5)) {
      case 0:
        Expect(cuda_.cuCtxSynchronize());
        break;
      case 1:
        Expect(cuda_.cuCtxSynchronize_v2(world_.Current().handle));
        break;
      case 2:
        Expect(cuda_.cuEventRecord(world_.Current().event, nullptr));
        Expect(cuda_.cuEventSynchronize(world_.Current().event));
        break;
      default:
        const auto [stream, per_thread] = world_.AnyStream();
        Expect((per_thread ? cuda_.cuStreamSynchronize_ptsz : cuda_.cuStreamSynchronize)(stream));
    }
  }

  void Adjust(Pool pool) {
    switch (world_.Below(4)) {
      case 0:
        SetReleaseThreshold(cuda_, pool.handle, world_.OneIn(5) ? UINT64_MAX : world_.Size() - 1);
        break;
      case 1:
        Expect(pool.location.type == CU_MEM_LOCATION_TYPE_DEVICE && world_.OneIn(2)
                   ? cuda_.cuDeviceSetMemPool(pool.location.id, pool.handle)
                   : cuda_.cuMemSetMemPool(&pool.location, CU_MEM_ALLOCATION_TYPE_PINNED,
                                           pool.handle));
        break;
      default:
        Expect(cuda_.cuMemPoolTrimTo(pool.handle, world_.OneIn(2) ? 0 : world_.Size()));
    }
  }

  void CreateOrDestroy() {
    const std::size_t index = world_.Below(8);
    if (index >= pools_.size()) {
      const CUmemLocation location = world_.Location();
      pools_.push_back({CreatePool(cuda_, PoolAt(location)), location});
    } else if (index < kDeviceCount) {
      Expect(cuda_.cuMemPoolDestroy(pools_[index].handle), CUDA_ERROR_INVALID_VALUE);
    } else {
      Expect(cuda_.cuMemPoolDestroy(pools_[index].handle));
      pools_.erase(pools_.begin() + index);
    }
  }

  std::vector<Pool> pools_;  // The default pools come first.
  std::vector<CUdeviceptr> blocks_;
};

}  // namespace

std::unique_ptr<Family> RandomPools(World& world) { return std::make_unique<PoolFamily>(world); }

}  // namespace cuda_programs

#include <vector>

#include "random/family.h"

namespace cuda_programs {
namespace {

class ImportFamily : public Family {
 public:
  explicit ImportFamily(World& world)
      : Family(world),
        pool_(CreatePool(cuda_, PoolAt(OnDevice(world.Device()), kShareable))),
        imported_pool_(ExportAndImport(cuda_, pool_)) {}

  void Call() override {
    if (shares_.size() <= world_.Below(6)) {
      Open();
    } else {
      Close(world_.Take(shares_));
    }
  }

  void LeaveContext(CUcontext context) override {
    std::erase_if(shares_, [&](const Share& share) { return share.owner == context; });
  }

 private:
  struct Share {
    CUdeviceptr exported = 0;
    CUdeviceptr imported = 0;
    CUcontext owner = nullptr;  // Null for a block of the pool.
  };

  void Open() {
    Share share;
    if (world_.OneIn(2)) {
      if (!Fitted(cuda_.cuMemAllocFromPoolAsync(&share.exported, world_.Size(), pool_, nullptr)))
        return;
      share.imported = ExportAndImport(cuda_, share.exported, imported_pool_);
    } else {
      if (!Fitted(cuda_.cuMemAlloc_v2(&share.exported, world_.Size()))) return;
      CUipcMemHandle handle{};
      Expect(cuda_.cuIpcGetMemHandle(&handle, share.exported));
      const auto open = world_.OneIn(2) ? cuda_.cuIpcOpenMemHandle : cuda_.cuIpcOpenMemHandle_v2;
      Expect(open(&share.imported, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
      share.owner = world_.Current().handle;
    }
    shares_.push_back(share);
  }

  void Close(const Share& share) {
    if (share.owner != nullptr) {
      Expect(cuda_.cuIpcCloseMemHandle(share.imported));
    } else {
      Expect(world_.OneIn(2) ? cuda_.cuMemFree_v2(share.imported)
                             : cuda_.cuMemFreeAsync(share.imported, nullptr));
    }
    Expect(cuda_.cuMemFree_v2(share.exported));
  }

  CUmemoryPool pool_;
  CUmemoryPool imported_pool_;
  std::vector<Share> shares_;
};

}  // namespace

std::unique_ptr<Family> RandomImports(World& world) {
  return std::make_unique<ImportFamily>(world);
}

}  // namespace cuda_programs

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

#include "random/family.h"

namespace cuda_programs {
namespace {

// A thread frees a block while the device is busy, and another allocates during that wait.
class WaitFamily : public Family {
 public:
  using Family::Family;

  void Call() override {
    // Each wait costs a thread and a sleep.
    if (!world_.OneIn(8)) return;
    const std::function<void()> free_first = TakeABlock();
    if (!free_first) return;
    auto* word = static_cast<std::uint32_t*>(AllocatePinned(cuda_, sizeof(std::uint32_t)));
    *word = 0;
    Expect(cuda_.cuStreamWaitValue32_v2(
        world_.Current().stream, reinterpret_cast<CUdeviceptr>(word), 1, CU_STREAM_WAIT_VALUE_EQ));
    const std::uint64_t waits = cuda_.ledger.wait_count();
    std::thread freeing([&] {
      Expect(cuda_.cuCtxSetCurrent(world_.Current().handle));
      free_first();
    });
    while (cuda_.ledger.wait_count() == waits) std::this_thread::yield();
    const std::function<void()> free_second = TakeABlock();
    std::atomic_ref<std::uint32_t>{* word} = 1;
    freeing.join();
    if (free_second) free_second();
    Expect(cuda_.cuMemFreeHost(word));
  }

 private:
  // Returns what frees the block, or null if there was no room.
  std::function<void()> TakeABlock() {
    const std::size_t size_bytes = world_.Size();
    switch (world_.Below(4)) {
      case 0:
        return [this, block = AllocatePinned(cuda_, size_bytes)] {
          Expect(cuda_.cuMemFreeHost(block));
        };
      case 1:
        return TakeAMapping((1 + size_bytes / (2 * kMiB)) * 2 * kMiB);
      default:
        CUdeviceptr block = 0;
        if (!Fitted(cuda_.cuMemAlloc_v2(&block, size_bytes))) return nullptr;
        return [this, block] { Expect(cuda_.cuMemFree_v2(block)); };
    }
  }

  std::function<void()> TakeAMapping(std::size_t size_bytes) {
    const CUmemAllocationProp properties = PhysicalAt(OnDevice(world_.Current().device));
    Physical handle = 0;
    if (!Fitted(cuda_.cuMemCreate(&handle, size_bytes, &properties, 0))) return nullptr;
    const CUdeviceptr address = ReserveAddresses(cuda_, size_bytes);
    Map(cuda_, address, size_bytes, handle);
    Expect(cuda_.cuMemRelease(handle));
    return [this, address, size_bytes] {
      Expect(cuda_.cuMemUnmap(address, size_bytes));
      Expect(cuda_.cuMemAddressFree(address, size_bytes));
    };
  }
};

}  // namespace

std::unique_ptr<Family> RandomWaits(World& world) { return std::make_unique<WaitFamily>(world); }

}  // namespace cuda_programs

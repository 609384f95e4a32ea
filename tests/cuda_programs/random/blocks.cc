#include <array>
#include <cstdint>
#include <vector>

#include "random/family.h"

namespace cuda_programs {
namespace {

class BlockFamily : public Family {
 public:
  using Family::Family;

  void Call() override {
    const std::size_t choice = world_.Below(100);
    if (choice < 55 || blocks_.empty()) {
      Allocate(world_.Current().handle);
    } else if (choice < 95) {
      Free();
    } else {
      FreeByTheWrongCall();
    }
  }

  void LeaveContext(CUcontext context) override {
    std::erase_if(blocks_, [&](const Block& block) { return block.owner == context; });
  }

 private:
  enum class Release : std::uint8_t { kFree, kFreeHost, kUnregister };

  struct Block {
    std::uintptr_t address;
    Release release;
    CUcontext owner;
  };

  void Allocate(CUcontext owner) {
    const std::size_t size_bytes = world_.Size();
    CUdeviceptr pointer = 0;
    void* host = nullptr;
    std::size_t pitch = 0;
    CUresult result = CUDA_SUCCESS;
    switch (world_.Below(7)) {
      case 0:
        Register(owner);
        return;
      case 1:
        result = cuda_.cuMemAllocHost_v2(&host, size_bytes);
        break;
      case 2:
        result = cuda_.cuMemHostAlloc(&host, size_bytes, CU_MEMHOSTALLOC_DEVICEMAP);
        break;
      case 3:
        result = cuda_.cuMemAllocManaged(&pointer, size_bytes, CU_MEM_ATTACH_HOST);
        break;
      case 4:
        result = cuda_.cuMemAllocPitch_v2(&pointer, &pitch, size_bytes, 1 + world_.Below(20), 8);
        break;
      default:
        result = cuda_.cuMemAlloc_v2(&pointer, size_bytes);
    }
    if (!Fitted(result)) return;
    blocks_.push_back(host != nullptr
                          ? Block{reinterpret_cast<std::uintptr_t>(host), Release::kFreeHost, owner}
                          : Block{pointer, Release::kFree, owner});
  }

  // Few starting points and long ranges, so that some overlap and are refused.
  void Register(CUcontext owner) {
    static std::array<char, 20'000> own_memory;
    char* start = &own_memory[1'000 * world_.Below(16)];
    const CUresult result = cuda_.cuMemHostRegister_v2(start, 1 + world_.Below(4'000), 0);
    if (result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) return;
    Expect(result);
    blocks_.push_back({reinterpret_cast<std::uintptr_t>(start), Release::kUnregister, owner});
  }

  [[nodiscard]] CUresult CallRelease(Release release, std::uintptr_t address) const {
    if (release == Release::kFree) return cuda_.cuMemFree_v2(address);
    void* pointer = reinterpret_cast<void*>(address);
    return release == Release::kFreeHost ? cuda_.cuMemFreeHost(pointer)
                                         : cuda_.cuMemHostUnregister(pointer);
  }

  void Free() {
    const Block block = world_.Take(blocks_);
    Expect(CallRelease(block.release, block.address));
  }

  void FreeByTheWrongCall() {
    const Block& block = world_.Pick(blocks_);
    const Release wrong = block.release == Release::kFreeHost ? Release::kFree : Release::kFreeHost;
    Expect(CallRelease(wrong, block.address), CUDA_ERROR_INVALID_VALUE);
  }

  std::vector<Block> blocks_;
};

}  // namespace

std::unique_ptr<Family> RandomBlocks(World& world) { return std::make_unique<BlockFamily>(world); }

}  // namespace cuda_programs

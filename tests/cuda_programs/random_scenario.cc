// Random calls of every kind, one at a time but from several threads. The program keeps only what
// it needs to make valid calls; the expected figures are the ledger's.

#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <thread>
#include <vector>

#include "scenarios.h"
#include "step.h"

namespace cuda_programs {
namespace {

class RandomCaller {
 public:
  RandomCaller(const Driver& cuda, std::uint64_t seed) : cuda_(cuda), random_(seed) {
    for (CUdevice device = 0; device < kDeviceCount; ++device) {
      contexts_.push_back({UsePrimaryContext(cuda, device), device});
    }
  }

  void Call() {
    Context& context = contexts_[Below(contexts_.size())];
    Expect(cuda_.cuCtxSetCurrent(context.handle));
    const std::size_t choice = Below(100);
    if (choice < 55) {
      Allocate(context.handle);
    } else if (choice < 90) {
      Free();
    } else if (choice < 95) {
      FreeByTheWrongCall();
    } else if (choice < 97) {
      AddContext();
    } else {
      TearDown(context);
    }
  }

 private:
  enum class Release : std::uint8_t { kFree, kFreeHost, kUnregister };

  struct Context {
    CUcontext handle;
    CUdevice device;
  };

  struct Block {
    std::uintptr_t address;
    Release release;
    CUcontext owner;
  };

  // Not a standard distribution, whose numbers differ between C++ libraries.
  std::size_t Below(std::size_t limit) { return random_() % limit; }

  // Up to the size of a device, so that some calls run out of memory.
  std::size_t Size() { return 1 + Below(std::size_t{2} << Below(30)); }

  void Allocate(CUcontext owner) {
    const std::size_t size_bytes = Size();
    CUdeviceptr pointer = 0;
    void* host = nullptr;
    std::size_t pitch = 0;
    CUresult result = CUDA_SUCCESS;
    switch (Below(7)) {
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
        result = cuda_.cuMemAllocPitch_v2(&pointer, &pitch, size_bytes, 1 + Below(20), 8);
        break;
      default:
        result = cuda_.cuMemAlloc_v2(&pointer, size_bytes);
    }
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return;
    Expect(result);
    blocks_.push_back(host != nullptr
                          ? Block{reinterpret_cast<std::uintptr_t>(host), Release::kFreeHost, owner}
                          : Block{pointer, Release::kFree, owner});
  }

  // Few starting points and long ranges, so that some overlap and are refused.
  void Register(CUcontext owner) {
    static std::array<char, 20'000> own_memory;
    char* start = &own_memory[1'000 * Below(16)];
    const CUresult result = cuda_.cuMemHostRegister_v2(start, 1 + Below(4'000), 0);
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
    if (blocks_.empty()) return;
    std::swap(blocks_[Below(blocks_.size())], blocks_.back());
    Expect(CallRelease(blocks_.back().release, blocks_.back().address));
    blocks_.pop_back();
  }

  void FreeByTheWrongCall() {
    if (blocks_.empty()) return;
    const Block& block = blocks_[Below(blocks_.size())];
    const Release wrong = block.release == Release::kFreeHost ? Release::kFree : Release::kFreeHost;
    Expect(CallRelease(wrong, block.address), CUDA_ERROR_INVALID_VALUE);
  }

  void AddContext() {
    const auto device = static_cast<CUdevice>(Below(kDeviceCount));
    contexts_.push_back({PushNewContext(cuda_, device), device});
  }

  void TearDown(Context& context) {
    std::erase_if(blocks_, [&](const Block& block) { return block.owner == context.handle; });
    const bool primary = &context < contexts_.data() + kDeviceCount;
    if (!primary) {
      Expect(cuda_.cuCtxDestroy_v2(context.handle));
      std::swap(context, contexts_.back());
      contexts_.pop_back();
      return;
    }
    // After a reset the context is retained again before it is released, so that the release is
    // not the last one and cannot make up for a reset that went unseen.
    if (Below(2) == 0) {
      Expect(cuda_.cuDevicePrimaryCtxReset(context.device));
      UsePrimaryContext(cuda_, context.device);
      Expect(cuda_.cuDevicePrimaryCtxRelease_v2(context.device));
    } else {
      Expect(cuda_.cuDevicePrimaryCtxRelease(context.device));
      UsePrimaryContext(cuda_, context.device);
    }
  }

  const Driver& cuda_;
  std::mt19937_64 random_;
  std::vector<Context> contexts_;  // The primary contexts come first.
  std::vector<Block> blocks_;
};

}  // namespace

void Random(const Driver& cuda, const std::string& seed) {
  RandomCaller caller(cuda, std::stoull(seed));
  const auto call = [&](int count) {
    for (int index = 0; index < count; ++index) caller.Call();
  };
  for (int index = 0; index < 30; ++index) {
    call(10);
    const Step step(cuda.ledger, index % 5 == 4 ? "validation" : "train");
    call(20);
    std::thread(call, 30).join();
    call(20);
  }
}

}  // namespace cuda_programs

#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <thread>

#include "scenarios.h"
#include "step.h"

namespace cuda_programs {
namespace {

// Static, so that it outlives any registration.
std::array<char, 10'000> own_memory;

void AllocateOneOfEachKind(const Driver& cuda, std::size_t size_bytes) {
  AllocateDevice(cuda, size_bytes);
  AllocateManaged(cuda, 2 * size_bytes);
  AllocatePinned(cuda, 3 * size_bytes);
}

}  // namespace

void EveryKind(const Driver& cuda, const std::string& /*unused*/) {
  CUcontext second_context = UsePrimaryContext(cuda, 1);
  UsePrimaryContext(cuda, 0);
  const CUdeviceptr from_startup = AllocateDevice(cuda, 1'000);
  {
    const Step step(cuda.ledger, "spike");
    AllocateDevice(cuda, 20'001);
    Expect(cuda.cuMemFree_v2(AllocateDevice(cuda, 400'000'000)));
    Expect(cuda.cuMemFree_v2(from_startup));
  }
  {
    const Step step(cuda.ledger, "pitched");
    CUdeviceptr pointer = 0;
    std::size_t pitch = 0;
    Expect(cuda.cuMemAllocPitch_v2(&pointer, &pitch, /*width_bytes=*/1'000, /*height=*/100, 4));
    Require(pitch == 1'024, "unexpected pitch");
    Expect(cuda.cuMemFree_v2(pointer));
  }
  {
    // Larger than the device, and than 32 bits.
    const Step step(cuda.ledger, "managed");
    AllocateManaged(cuda, 303);
    Expect(cuda.cuMemFree_v2(AllocateManaged(cuda, 5'000'000'000)));
  }
  {
    const Step step(cuda.ledger, "pinned");
    void* first = AllocatePinned(cuda, 500'000);
    void* second = nullptr;
    Expect(cuda.cuMemHostAlloc(&second, 60'000, CU_MEMHOSTALLOC_PORTABLE));
    Expect(cuda.cuMemHostRegister_v2(own_memory.data(), 7'000, 0));
    Expect(cuda.cuMemFreeHost(first));
    Expect(cuda.cuMemHostUnregister(own_memory.data()));
  }
  {
    // Freed while another device is current, and by another thread.
    const Step step(cuda.ledger, "other_device");
    Expect(cuda.cuCtxPushCurrent_v2(second_context));
    const CUdeviceptr device = AllocateDevice(cuda, 8'000);
    const CUdeviceptr managed = AllocateManaged(cuda, 900);
    AllocateDevice(cuda, 11);
    Expect(cuda.cuCtxPopCurrent_v2(&second_context));
    Expect(cuda.cuMemFree_v2(device));
    std::jthread([&] {
      UsePrimaryContext(cuda, 0);
      Expect(cuda.cuMemFree_v2(managed));
    });
  }
}

void FailingCalls(const Driver& cuda, const std::string& /*unused*/) {
  CUcontext context = UsePrimaryContext(cuda, 0);
  // The output parameters of the failing calls below hold the addresses of these live blocks.
  CUdeviceptr device = AllocateDevice(cuda, 1'000);
  CUdeviceptr managed = AllocateManaged(cuda, 2'000);
  void* pinned = AllocatePinned(cuda, 2'500);
  Expect(cuda.cuMemHostRegister_v2(own_memory.data(), 500, 0));
  const CUdeviceptr freed = AllocateDevice(cuda, 1);
  Expect(cuda.cuMemFree_v2(freed));
  {
    const Step step(cuda.ledger, "allocations");
    std::size_t pitch = 512;
    Expect(cuda.cuMemAlloc_v2(&device, 1024 * kMiB), CUDA_ERROR_OUT_OF_MEMORY);
    Expect(cuda.cuMemAlloc_v2(&device, 0), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemAlloc_v2(nullptr, 1), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemAllocPitch_v2(&device, &pitch, kMiB, kMiB, 4), CUDA_ERROR_OUT_OF_MEMORY);
    Expect(cuda.cuMemAllocPitch_v2(&device, nullptr, 1, 1, 4), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemAllocManaged(&managed, 1, /*flags=*/0), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemAllocHost_v2(&pinned, SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
    Expect(cuda.cuMemHostAlloc(nullptr, 1, 0), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemHostRegister_v2(own_memory.data(), 9'000, 0),
           CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  }
  {
    const Step step(cuda.ledger, "frees_of_nothing");
    Expect(cuda.cuMemFree_v2(0));
    Expect(cuda.cuMemFree_v2(freed), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemFree_v2(device + 8), CUDA_ERROR_INVALID_VALUE);
  }
  {
    const Step step(cuda.ledger, "frees_by_the_wrong_call");
    Expect(cuda.cuMemFree_v2(reinterpret_cast<CUdeviceptr>(pinned)), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemFreeHost(reinterpret_cast<void*>(device)), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemFreeHost(own_memory.data()), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemHostUnregister(pinned), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  }
  {
    const Step step(cuda.ledger, "no_context");
    std::jthread([&] {
      Expect(cuda.cuMemAlloc_v2(&device, 1), CUDA_ERROR_INVALID_CONTEXT);
      Expect(cuda.cuMemFree_v2(device), CUDA_ERROR_INVALID_CONTEXT);
      Expect(cuda.cuMemFreeHost(pinned), CUDA_ERROR_INVALID_CONTEXT);
    });
  }
  {
    const Step step(cuda.ledger, "teardowns");
    Expect(cuda.cuCtxDestroy_v2(context), CUDA_ERROR_INVALID_CONTEXT);
    Expect(cuda.cuDevicePrimaryCtxRelease_v2(1), CUDA_ERROR_INVALID_CONTEXT);
    Expect(cuda.cuDevicePrimaryCtxRelease_v2(-1), CUDA_ERROR_INVALID_DEVICE);
    Expect(cuda.cuDevicePrimaryCtxReset_v2(1'000), CUDA_ERROR_INVALID_DEVICE);
  }
  {
    const Step step(cuda.ledger, "real_frees");
    Expect(cuda.cuMemFree_v2(device));
    Expect(cuda.cuMemFree_v2(managed));
    Expect(cuda.cuMemFreeHost(pinned));
    Expect(cuda.cuMemHostUnregister(own_memory.data()));
  }
}

void Teardown(const Driver& cuda, const std::string& export_name) {
  const bool created = export_name.starts_with("cuCtxDestroy");
  const bool unsuffixed = !export_name.ends_with("_v2");
  const auto release =
      unsuffixed ? cuda.cuDevicePrimaryCtxRelease : cuda.cuDevicePrimaryCtxRelease_v2;
  const auto reset = unsuffixed ? cuda.cuDevicePrimaryCtxReset : cuda.cuDevicePrimaryCtxReset_v2;
  const auto destroy = unsuffixed ? cuda.cuCtxDestroy : cuda.cuCtxDestroy_v2;
  const auto open = created ? PushNewContext : UsePrimaryContext;

  // Two bystanders: the other device's primary context, and another context on the same device.
  UsePrimaryContext(cuda, 0);
  AllocateOneOfEachKind(cuda, 1);
  CUcontext bystander = PushNewContext(cuda, 1);
  AllocateOneOfEachKind(cuda, 10);

  CUcontext victim = open(cuda, 1);
  AllocateOneOfEachKind(cuda, 1'000);
  Expect(cuda.cuMemHostRegister_v2(own_memory.data(), 4'000, 0));
  {
    const Step step(cuda.ledger, "not_the_last_release");
    UsePrimaryContext(cuda, 1);
    Expect(release(1));
  }
  Expect(cuda.cuCtxSetCurrent(bystander));
  {
    const Step step(cuda.ledger, "teardown");
    if (created) {
      Expect(destroy(victim));
    } else {
      Expect(export_name.starts_with("cuDevicePrimaryCtxReset") ? reset(1) : release(1));
    }
  }
  {
    const Step step(cuda.ledger, "afterwards");
    open(cuda, 1);
    AllocateOneOfEachKind(cuda, 100);
  }
}

void ReusedContextHandle(const Driver& cuda, const std::string& /*unused*/) {
  const Step step(cuda.ledger, "reuse");
  CUcontext first = PushNewContext(cuda, 0);
  AllocateDevice(cuda, 1'000);
  Expect(cuda.cuCtxDestroy_v2(first));
  Require(PushNewContext(cuda, 1) == first, "the handle was not reused");
  AllocateDevice(cuda, 20);
}

void BesideAHostMapping(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  const Step step(cuda.ledger, "mapping");
  AllocateOneOfEachKind(cuda, 100 * kMiB);
  void* mapping = mmap(nullptr, kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Require(mapping != MAP_FAILED, "mmap failed");
}

void Legacy(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  const Step step(cuda.ledger, "legacy");
  // The 64-bit function, called by mistake, would write over the second element.
  constexpr CUdeviceptr_v1 kGuard = 0xdead'beef;
  std::array<CUdeviceptr_v1, 2> pointer = {0, kGuard};
  Expect(cuda.cuMemAlloc(pointer.data(), 1'000));
  Require(pointer[1] == kGuard, "the 32-bit cuMemAlloc wrote 64 bits");
  Expect(cuda.cuMemFree(pointer[0]));
  Expect(cuda.cuMemHostRegister(own_memory.data(), 200, 0));
}

void FreedInStreamOrder(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  const Step step(cuda.ledger, "free_async");
  const std::array pointers = {AllocateDevice(cuda, 1'000), AllocateDevice(cuda, 20)};
  Expect(cuda.cuMemFreeAsync(pointers[0], nullptr));
  Expect(cuda.cuMemFreeAsync_ptsz(pointers[1], nullptr));
}

}  // namespace cuda_programs

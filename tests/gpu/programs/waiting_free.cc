// cuMemFree may wait for the device. A block that another thread takes meanwhile is on the card
// together with the block that is being freed.
//
//   stream        |------------ busy ------------|
//   this thread     |--------- cuMemFree ---------|
//   other thread            |- cuMemAlloc -|

#include <atomic>
#include <chrono>
#include <thread>

#include "scenarios.h"

namespace gpu {
namespace {

constexpr int64_t kOverlappingBlockBytes = 256 * kMiB;
constexpr std::chrono::milliseconds kBusyTime{1500};
// Long enough for the free to have begun, and to have ended if it does not wait.
constexpr std::chrono::milliseconds kHeadStart{400};

}  // namespace

void WaitingFree(const Gpu& gpu, Tally& tally) {
  CUcontext context = nullptr;
  Expect(gpu.cuCtxGetCurrent(&context));
  CUstream stream = gpu.NewStream();
  CUdeviceptr first = 0;
  CUdeviceptr second = 0;
  Expect(gpu.cuMemAlloc(&first, kOverlappingBlockBytes));
  tally.AddPlain(kOverlappingBlockBytes);

  // The stream is busy until the host writes 1 to this word.
  void* pinned = nullptr;
  Expect(gpu.cuMemHostAlloc(&pinned, sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP));
  const std::atomic_ref<uint32_t> idle(*static_cast<uint32_t*>(pinned));
  idle = 0;

  std::atomic<bool> freed = false;
  bool one_after_the_other = false;
  bool overlapped = false;
  tally.Step("waiting_free", [&] {
    Expect(gpu.cuStreamWaitValue32(stream, reinterpret_cast<CUdeviceptr>(pinned), 1,
                                   CU_STREAM_WAIT_VALUE_EQ));
    // A thread of its own, since the driver may hold up both of the others.
    std::thread timer([&] {
      std::this_thread::sleep_for(kBusyTime);
      idle = 1;
    });
    std::thread other([&] {
      Expect(gpu.cuCtxSetCurrent(context));
      std::this_thread::sleep_for(kHeadStart);
      one_after_the_other = freed;
      Expect(gpu.cuMemAlloc(&second, kOverlappingBlockBytes));
      overlapped = idle == 0 && !freed && second != first;
    });
    Expect(gpu.cuMemFree(first));
    freed = true;
    other.join();
    timer.join();
    Expect(gpu.cuStreamSynchronize(stream));
    if (overlapped) {
      tally.AddPlain(kOverlappingBlockBytes);
      tally.AddPlain(-kOverlappingBlockBytes);
    }
  });
  if (!overlapped && !one_after_the_other) {
    Fail("cuMemAlloc waited for the other thread's cuMemFree, so their order cannot be known",
         kExitUnsupported);
  }
  std::cout << AsJson({{"overlapped", overlapped}}) << "\n";
}

}  // namespace gpu

// Threads race for the same addresses and handles, yet each step's figures do not depend on the
// race: no thread ever holds more than its share, and there is a moment when all of them hold
// exactly that.

#include <cstdint>
#include <random>
#include <thread>
#include <vector>

#include "scenarios.h"
#include "step.h"

namespace cuda_programs {
namespace {

constexpr int kThreadCount = 4;
constexpr std::size_t kShareBytes = 100'000;

class Worker {
 public:
  Worker(const Driver& cuda, CUdevice device, std::uint64_t seed)
      : cuda_(cuda), device_(device), random_(seed), context_(PushNewContext(cuda, device)) {}

  void ChurnThenHoldWholeShare() {
    Expect(cuda_.cuCtxSetCurrent(context_));
    for (int round = 0; round < 500; ++round) Hold(1 + random_() % kShareBytes);
    Hold(kShareBytes);
  }

  void Shrink(std::size_t size_bytes) {
    Expect(cuda_.cuCtxSetCurrent(context_));
    Hold(size_bytes);
  }

 private:
  // Gives up what is held, then takes this much of each kind, and one granule of cuMemCreate.
  void Hold(std::size_t size_bytes) {
    if (pooled_ != 0) {
      Expect(cuda_.cuMemFreeAsync(pooled_, nullptr));
      Expect(cuda_.cuMemUnmap(mapped_, 2 * kMiB));
      Expect(cuda_.cuMemAddressFree(mapped_, 2 * kMiB));
    }
    if (random_() % 8 == 0) {
      Expect(cuda_.cuCtxDestroy_v2(context_));
      context_ = PushNewContext(cuda_, device_);
    } else if (pinned_ != nullptr) {
      Expect(cuda_.cuMemFree_v2(linear_));
      Expect(cuda_.cuMemFree_v2(managed_));
      Expect(cuda_.cuMemFreeHost(pinned_));
    }
    // With few cores, this is what lets another thread take the addresses just freed.
    std::this_thread::yield();
    linear_ = AllocateDevice(cuda_, size_bytes);
    managed_ = AllocateManaged(cuda_, size_bytes);
    pinned_ = AllocatePinned(cuda_, size_bytes);
    pooled_ = AllocateAsync(cuda_, size_bytes);
    mapped_ = ReserveAddresses(cuda_, 2 * kMiB);
    const Physical handle = CreatePhysical(cuda_, 2 * kMiB, PhysicalAt(OnDevice(device_)));
    Map(cuda_, mapped_, 2 * kMiB, handle);
    Expect(cuda_.cuMemRelease(handle));
  }

  const Driver& cuda_;
  CUdevice device_;
  std::mt19937_64 random_;
  CUcontext context_;
  CUdeviceptr linear_ = 0;
  CUdeviceptr managed_ = 0;
  void* pinned_ = nullptr;
  CUdeviceptr pooled_ = 0;
  CUdeviceptr mapped_ = 0;
};

template <typename Job>
void RunAllAndWait(std::vector<Worker>& workers, Job job) {
  std::vector<std::jthread> threads;
  threads.reserve(workers.size());
  for (Worker& worker : workers) threads.emplace_back([&job, &worker] { job(worker); });
}

}  // namespace

void Concurrent(const Driver& cuda, const std::string& seed) {
  std::mt19937_64 seeds(std::stoull(seed));
  std::vector<Worker> workers;
  workers.reserve(kThreadCount);
  for (int index = 0; index < kThreadCount; ++index) {
    workers.emplace_back(cuda, index % kDeviceCount, seeds());
  }
  for (std::size_t index = 1; index <= 3; ++index) {
    const Step step(cuda.ledger, "train");
    RunAllAndWait(workers, [](Worker& worker) { worker.ChurnThenHoldWholeShare(); });
    RunAllAndWait(workers, [&](Worker& worker) { worker.Shrink(index); });
  }
}

}  // namespace cuda_programs

#include <iostream>
#include <thread>

#include "graph_builder.h"
#include "scenarios.h"
#include "step.h"

namespace cuda_programs {

void PoolLifecycle(const Driver& cuda, const std::string& /*unused*/) {
  CUcontext context = UsePrimaryContext(cuda, 0);
  CUstream stream = CreateStream(cuda);
  CUevent event = CreateEvent(cuda);
  const auto spike = [&] {
    Expect(cuda.cuMemFreeAsync(AllocateAsync(cuda, 40 * kMiB, stream), stream));
  };
  AllocateDevice(cuda, 1'000);
  {
    const Step step(cuda.ledger, "freed");
    spike();
  }
  {
    const Step step(cuda.ledger, "stream_synchronize");
    Expect(cuda.cuStreamSynchronize(stream));
  }
  {
    const Step step(cuda.ledger, "event_synchronize");
    spike();
    Expect(cuda.cuEventRecord(event, stream));
    Expect(cuda.cuEventSynchronize(event));
  }
  {
    const Step step(cuda.ledger, "context_synchronize");
    spike();
    Expect(cuda.cuCtxSynchronize());
  }
  {
    const Step step(cuda.ledger, "context_synchronize_v2");
    spike();
    Expect(cuda.cuCtxSynchronize_v2(context));
  }
  {
    const Step step(cuda.ledger, "per_thread");
    CUdeviceptr pointer = 0;
    Expect(cuda.cuMemAllocAsync_ptsz(&pointer, 40 * kMiB, nullptr));
    Expect(cuda.cuMemFreeAsync_ptsz(pointer, nullptr));
    Expect(cuda.cuStreamSynchronize_ptsz(nullptr));
  }
  {
    const Step step(cuda.ledger, "threshold");
    SetReleaseThreshold(cuda, DefaultPool(cuda, 0), 32 * kMiB);
    spike();
    Expect(cuda.cuStreamSynchronize(stream));
  }
  {
    const Step step(cuda.ledger, "plain_free");
    Expect(cuda.cuMemFree_v2(AllocateAsync(cuda, 500)));
  }
  {
    const Step step(cuda.ledger, "trim");
    Expect(cuda.cuMemPoolTrimTo(DefaultPool(cuda, 0), 0));
  }
  {
    const Step step(cuda.ledger, "trim_after_a_refused_destroy");
    spike();
    Expect(cuda.cuMemPoolDestroy(DefaultPool(cuda, 0)), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemPoolTrimTo(DefaultPool(cuda, 0), 0));
  }
  CUmemoryPool pool = CreatePool(cuda, PoolAt(OnDevice(0)));
  Expect(cuda.cuDeviceSetMemPool(0, pool));
  const CUdeviceptr first = AllocateAsync(cuda, 200);
  const CUdeviceptr second = AllocateFrom(cuda, pool, 30);
  {
    const Step step(cuda.ledger, "destroyed_while_in_use");
    Expect(cuda.cuMemPoolDestroy(pool));
    Expect(cuda.cuMemFreeAsync(first, nullptr));
  }
  {
    const Step step(cuda.ledger, "last_block_of_destroyed_pool");
    Expect(cuda.cuMemFreeAsync(second, nullptr));
  }
  {
    const Step step(cuda.ledger, "destroyed_while_empty");
    pool = CreatePool(cuda, PoolAt(OnDevice(0)));
    Expect(cuda.cuMemFreeAsync(AllocateFrom(cuda, pool, 4), nullptr));
    Expect(cuda.cuMemPoolDestroy(pool));
  }
}

void PoolPlaces(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 1);
  CUstream of_device_1 = CreateStream(cuda);
  UsePrimaryContext(cuda, 0);
  {
    const Step step(cuda.ledger, "stream_of_another_device");
    AllocateAsync(cuda, 1'000, of_device_1);
  }
  {
    const Step step(cuda.ledger, "pool_of_another_device");
    CUdeviceptr pointer = 0;
    Expect(cuda.cuMemAllocFromPoolAsync_ptsz(&pointer, 200, DefaultPool(cuda, 1), nullptr));
    AllocateFrom(cuda, DefaultPool(cuda, 0), 30, of_device_1);
  }
  {
    const Step step(cuda.ledger, "no_context");
    std::jthread([&] {
      CUdeviceptr pointer = 0;
      Expect(cuda.cuMemAllocAsync(&pointer, 1, nullptr), CUDA_ERROR_INVALID_CONTEXT);
      Expect(cuda.cuMemFreeAsync(AllocateAsync(cuda, 40 * kMiB, of_device_1), of_device_1));
      Expect(cuda.cuStreamSynchronize(of_device_1));
    });
  }
  {
    const Step step(cuda.ledger, "created_on_the_host");
    CUmemoryPool pool = CreatePool(cuda, PoolAt(kOnNumaNode));
    Expect(cuda.cuMemFreeAsync(AllocateFrom(cuda, pool, 40 * kMiB), nullptr));
    Expect(cuda.cuMemPoolDestroy(pool));
  }
  {
    const Step step(cuda.ledger, "default_of_the_host");
    CUmemLocation location = kOnHost;
    CUmemoryPool pool = nullptr;
    Expect(cuda.cuMemGetDefaultMemPool(&pool, &location, CU_MEM_ALLOCATION_TYPE_PINNED));
    AllocateFrom(cuda, pool, 5);
  }
}

void ManagedPool(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  CUmemPoolProps properties = PoolAt(OnDevice(1));
  properties.allocType = CU_MEM_ALLOCATION_TYPE_MANAGED;
  CUmemoryPool pool = CreatePool(cuda, properties);
  const Step step(cuda.ledger, "managed_pool");
  AllocateFrom(cuda, pool, 5);
  Expect(cuda.cuMemFreeAsync(AllocateFrom(cuda, pool, 40 * kMiB), nullptr));
  Expect(cuda.cuCtxSynchronize());
}

// Prints on stderr the marks that a first step set and a second, smaller one did not reach.
void OwnHighWaterMarks(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  for (const std::size_t size_bytes : {70 * kMiB, kMiB}) {
    const Step step(cuda.ledger, "train");
    Expect(cuda.cuMemFreeAsync(AllocateAsync(cuda, size_bytes), nullptr));
    GraphBuilder builder(cuda);
    builder.Free(builder.Allocate(2 * size_bytes));
    Expect(cuda.cuGraphLaunch(Instantiate(cuda, builder.Graph()), nullptr));
    Expect(cuda.cuCtxSynchronize());
    Expect(cuda.cuDeviceGraphMemTrim(0));
  }
  cuuint64_t size_bytes = 0;
  for (const auto mark : {CU_MEMPOOL_ATTR_USED_MEM_HIGH, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH}) {
    Expect(cuda.cuMemPoolGetAttribute(DefaultPool(cuda, 0), mark, &size_bytes));
    std::cerr << size_bytes << '\n';
  }
  Expect(cuda.cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, &size_bytes));
  std::cerr << size_bytes << '\n';
}

}  // namespace cuda_programs

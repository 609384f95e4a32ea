// A scenario for each family of the driver's allocating calls.

#include <array>

#include "scenarios.h"

namespace gpu {
namespace {

// Every byte of the process is in the one pool, so it gives all four series.
void SetPoolFigures(Tally& tally, const char* series, const char* twin, int64_t peak_bytes,
                    int64_t current_bytes) {
  tally.Set(series, peak_bytes, current_bytes);
  tally.Set(twin, peak_bytes, current_bytes);
}

}  // namespace

void Blocks(const Gpu& gpu, Tally& tally) {
  CUdeviceptr kept = 0;
  CUdeviceptr block = 0;
  tally.Step("plain", [&] {
    Expect(gpu.cuMemAlloc(&kept, 1001));
    tally.AddPlain(1001);
    Expect(gpu.cuMemAlloc(&block, 100 * kMiB + 3));
    tally.AddPlain(100 * kMiB + 3);
    Expect(gpu.cuMemFree(block));
    tally.AddPlain(-100 * kMiB - 3);
  });
  tally.Step("pitched", [&] {
    size_t pitch_bytes = 0;
    Expect(gpu.cuMemAllocPitch(&block, &pitch_bytes, 1000, 300, 4));
    tally.AddPlain(pitch_bytes * 300);
    Expect(gpu.cuMemFree(block));
    tally.AddPlain(-pitch_bytes * 300);
  });
  tally.Step("managed", [&] {
    Expect(gpu.cuMemAllocManaged(&block, 3 * kMiB, CU_MEM_ATTACH_GLOBAL));
    tally.Add("cuda0.managed", 3 * kMiB);
    Expect(gpu.cuMemFree(block));
    tally.Add("cuda0.managed", -3 * kMiB);
  });
  tally.Step("pinned", [&] {
    alignas(4096) static std::array<char, kMiB> own_memory;
    void* pinned = nullptr;
    Expect(gpu.cuMemHostAlloc(&pinned, 5 * kMiB, 0));
    Expect(gpu.cuMemHostRegister(own_memory.data(), kMiB, 0));
    tally.Add("host.pinned", 6 * kMiB);
    Expect(gpu.cuMemHostUnregister(own_memory.data()));
    Expect(gpu.cuMemFreeHost(pinned));
    tally.Add("host.pinned", -6 * kMiB);
  });
  tally.Step("refused", [&] {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    Expect(gpu.cuMemGetInfo(&free_bytes, &total_bytes));
    Expect(gpu.cuMemAlloc(&block, 2 * total_bytes), CUDA_ERROR_OUT_OF_MEMORY);
    Expect(gpu.cuMemFree(kept));
    tally.AddPlain(-1001);
  });
}

void VirtualMemory(const Gpu& gpu, Tally& tally) {
  const CUmemAllocationProp properties = OnTheDevice();
  size_t unit_bytes = 0;
  Expect(gpu.cuMemGetAllocationGranularity(&unit_bytes, &properties,
                                           CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  const int64_t size_bytes = 4 * unit_bytes;
  CUdeviceptr address = 0;
  CUmemGenericAllocationHandle handle = 0;
  tally.Step("never_mapped", [&] {
    Expect(gpu.cuMemCreate(&handle, unit_bytes, &properties, 0));
    tally.AddPlain(unit_bytes);
    Expect(gpu.cuMemRelease(handle));
    tally.AddPlain(-unit_bytes);
  });
  tally.Step("kept_by_its_mapping", [&] {
    Expect(gpu.cuMemAddressReserve(&address, 2 * size_bytes, 0, 0, 0));
    Expect(gpu.cuMemCreate(&handle, size_bytes, &properties, 0));
    tally.AddPlain(size_bytes);
    Expect(gpu.cuMemMap(address, size_bytes, 0, handle, 0));
    Expect(gpu.cuMemRelease(handle));
  });
  tally.Step("kept_by_a_reference", [&] {
    Expect(gpu.cuMemRetainAllocationHandle(&handle, reinterpret_cast<void*>(address)));
    Expect(gpu.cuMemUnmap(address, size_bytes));
  });
  tally.Step("released", [&] {
    Expect(gpu.cuMemRelease(handle));
    tally.AddPlain(-size_bytes);
    Expect(gpu.cuMemAddressFree(address, 2 * size_bytes));
  });
}

void Pools(const Gpu& gpu, Tally& tally) {
  CUstream stream = gpu.NewStream();
  CUmemoryPool pool = gpu.NewPool();
  const auto step = [&](const char* phase, const std::function<void()>& work) {
    cuuint64_t zero = 0;
    Expect(gpu.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &zero));
    Expect(gpu.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, &zero));
    tally.Step(phase, [&] {
      work();
      SetPoolFigures(tally, "cuda0.allocated", "cuda0.used",
                     gpu.PoolBytes(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH),
                     gpu.PoolBytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
      SetPoolFigures(tally, "cuda0.reserved", "cuda0.driver",
                     gpu.PoolBytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH),
                     gpu.PoolBytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
    });
  };
  CUdeviceptr small = 0;
  CUdeviceptr large = 0;
  step("grow", [&] {
    Expect(gpu.cuMemAllocFromPoolAsync(&small, 6 * kMiB, pool, stream));
    Expect(gpu.cuMemAllocFromPoolAsync(&large, 100 * kMiB, pool, stream));
  });
  step("shrink_at_a_synchronize", [&] {
    Expect(gpu.cuMemFreeAsync(large, stream));
    Expect(gpu.cuStreamSynchronize(stream));
  });
  step("keep_below_the_threshold", [&] {
    cuuint64_t everything = UINT64_MAX;
    Expect(gpu.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &everything));
    Expect(gpu.cuMemAllocFromPoolAsync(&large, 200 * kMiB, pool, stream));
    Expect(gpu.cuMemFreeAsync(large, stream));
    Expect(gpu.cuMemFreeAsync(small, stream));
    Expect(gpu.cuStreamSynchronize(stream));
  });
  step("trim", [&] { Expect(gpu.cuMemPoolTrimTo(pool, 0)); });
  Expect(gpu.cuMemPoolDestroy(pool));
}

void Graphs(const Gpu& gpu, Tally& tally) {
  CUstream stream = gpu.NewStream();
  const auto step = [&](const char* phase, const std::function<void()>& work) {
    cuuint64_t zero = 0;
    Expect(
        gpu.cuDeviceSetGraphMemAttribute(gpu.device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, &zero));
    tally.Step(phase, [&] {
      work();
      Expect(gpu.cuStreamSynchronize(stream));
      SetPoolFigures(tally, "cuda0.reserved", "cuda0.driver",
                     gpu.GraphBytes(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH),
                     gpu.GraphBytes(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT));
    });
  };
  // The driver's "used" attributes count whole mappings, so these two come from the sizes.
  const auto add = [&](int64_t size_bytes) {
    tally.Add("cuda0.allocated", size_bytes);
    tally.Add("cuda0.used", size_bytes);
  };
  CUdeviceptr scratch = 0;
  CUdeviceptr result = 0;
  CUgraphExec graph = nullptr;
  step("capture", [&] {
    graph = gpu.NewGraph(stream, [&] {
      Expect(gpu.cuMemAllocAsync(&scratch, 70 * kMiB, stream));
      Expect(gpu.cuMemAllocAsync(&result, 4 * kMiB, stream));
      Expect(gpu.cuMemFreeAsync(scratch, stream));
    });
    add(0);
  });
  const auto launch = [&] {
    Expect(gpu.cuGraphLaunch(graph, stream));
    add(74 * kMiB);
    add(-70 * kMiB);
  };
  const auto free_result = [&] {
    Expect(gpu.cuMemFreeAsync(result, stream));
    add(-4 * kMiB);
  };
  step("launch", launch);
  step("free", free_result);
  step("launch_again", launch);
  step("destroy", [&] { Expect(gpu.cuGraphExecDestroy(graph)); });
  step("free", free_result);
  step("trim", [&] { Expect(gpu.cuDeviceGraphMemTrim(gpu.device)); });
}

void Arrays(const Gpu& gpu, Tally& tally) {
  tally.Step("array", [&] {
    const CUDA_ARRAY_DESCRIPTOR shape = {1024, 512, CU_AD_FORMAT_FLOAT, 2};
    CUarray array = nullptr;
    Expect(gpu.cuArrayCreate(&array, &shape));
    tally.AddPlain(4 * kMiB);
    Expect(gpu.cuArrayDestroy(array));
    tally.AddPlain(-4 * kMiB);
  });
}

void Reset(const Gpu& gpu, Tally& tally) {
  tally.Step("reset", [&] {
    CUdeviceptr block = 0;
    Expect(gpu.cuMemAlloc(&block, 9 * kMiB));
    tally.AddPlain(9 * kMiB);
    Expect(gpu.cuDevicePrimaryCtxReset(gpu.device));
    tally.AddPlain(-9 * kMiB);
  });
}

}  // namespace gpu

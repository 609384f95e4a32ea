// The ways into the driver that lead through libcudart.

// cudaGetDriverEntryPoint is deprecated, but programs still call it.
#define CUDA_ENABLE_DEPRECATED
#include <cuda_runtime_api.h>

#include "scenarios.h"

namespace gpu {
namespace {

void RuntimeCalls(const Gpu& /*gpu*/, Tally& tally) {
  void* block = nullptr;
  tally.Step("cudaMalloc", [&] {
    Expect(cudaMalloc(&block, 40 * kMiB + 1));
    tally.AddPlain(40 * kMiB + 1);
    Expect(cudaFree(block));
    tally.AddPlain(-40 * kMiB - 1);
  });
  tally.Step("cudaMallocPitch", [&] {
    size_t pitch_bytes = 0;
    Expect(cudaMallocPitch(&block, &pitch_bytes, 1000, 300));
    tally.AddPlain(pitch_bytes * 300);
    Expect(cudaFree(block));
    tally.AddPlain(-pitch_bytes * 300);
  });
  tally.Step("cudaMallocManaged", [&] {
    Expect(cudaMallocManaged(&block, 3 * kMiB, cudaMemAttachGlobal));
    tally.Add("cuda0.managed", 3 * kMiB);
    Expect(cudaFree(block));
    tally.Add("cuda0.managed", -3 * kMiB);
  });
  tally.Step("cudaMallocHost", [&] {
    Expect(cudaMallocHost(&block, 5 * kMiB));
    tally.Add("host.pinned", 5 * kMiB);
    Expect(cudaFreeHost(block));
    tally.Add("host.pinned", -5 * kMiB);
  });
  tally.Step("cudaDeviceReset", [&] {
    Expect(cudaMalloc(&block, 7 * kMiB));
    tally.AddPlain(7 * kMiB);
    Expect(cudaDeviceReset());
    tally.AddPlain(-7 * kMiB);
  });
}

void RuntimePool(const Gpu& gpu, Tally& tally) {
  tally.Step("cudaMallocAsync", [&] {
    void* block = nullptr;
    Expect(cudaMallocAsync(&block, 10 * kMiB, nullptr));
    CUmemoryPool pool = nullptr;
    Expect(gpu.cuDeviceGetDefaultMemPool(&pool, gpu.device));
    tally.Add("cuda0.reserved", gpu.PoolBytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
    tally.Add("cuda0.used", 10 * kMiB);
    Expect(cudaFreeAsync(block, nullptr));
    tally.Add("cuda0.used", -10 * kMiB);
    Expect(cudaDeviceSynchronize());
    tally.Set("cuda0.reserved", 0, gpu.PoolBytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
  });
}

}  // namespace

Driver OpenDriver(const std::string& route) {
  const bool by_version = route == "cudaGetDriverEntryPointByVersion";
  if (!by_version && route != "cudaGetDriverEntryPoint") Fail("no route is called " + route);
  if (cudaFree(nullptr) == cudaErrorInsufficientDriver) {
    Fail("the driver is too old for CUDA 13's runtime", kExitUnsupported);
  }
  return LookUpDriver([&](const char* name, const char* /*export_name*/) {
    void* function = nullptr;
    Expect(by_version
               ? cudaGetDriverEntryPointByVersion(name, &function, kAskedVersion, cudaEnableDefault)
               : cudaGetDriverEntryPoint(name, &function, cudaEnableDefault));
    if (function == nullptr) Fail(route + " did not find " + name);
    return function;
  });
}

std::map<std::string, Scenario> OwnScenarios() {
  return {{"runtime_calls", RuntimeCalls}, {"runtime_pool", RuntimePool}};
}

}  // namespace gpu

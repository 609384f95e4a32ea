#pragma once

#include <functional>
#include <map>
#include <string>

#include "driver.h"
#include "expect.h"
#include "tally.h"

namespace gpu {

// The first device, with its primary context current.
struct Gpu : Driver {
  CUstream NewStream() const {
    CUstream stream = nullptr;
    Expect(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
  }

  CUmemoryPool NewPool() const {
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, {0}};
    CUmemoryPool pool = nullptr;
    Expect(cuMemPoolCreate(&pool, &properties));
    return pool;
  }

  int64_t PoolBytes(CUmemoryPool pool, CUmemPool_attribute attribute) const {
    int64_t bytes = 0;
    Expect(cuMemPoolGetAttribute(pool, attribute, &bytes));
    return bytes;
  }

  int64_t GraphBytes(CUgraphMem_attribute attribute) const {
    int64_t bytes = 0;
    Expect(cuDeviceGetGraphMemAttribute(device, attribute, &bytes));
    return bytes;
  }

  // Captures what `work` puts into `stream`.
  CUgraphExec NewGraph(CUstream stream, const std::function<void()>& work) const {
    Expect(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    work();
    CUgraph graph = nullptr;
    Expect(cuStreamEndCapture(stream, &graph));
    CUgraphExec executable = nullptr;
    Expect(cuGraphInstantiateWithFlags(&executable, graph, 0));
    Expect(cuGraphDestroy(graph));
    return executable;
  }

  CUdevice device = 0;
};

inline CUmemAllocationProp OnTheDevice() {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, {0}};
  return properties;
}

using Scenario = void (*)(const Gpu& gpu, Tally& tally);

// families.cc
void Blocks(const Gpu& gpu, Tally& tally);
void VirtualMemory(const Gpu& gpu, Tally& tally);
void Pools(const Gpu& gpu, Tally& tally);
void Graphs(const Gpu& gpu, Tally& tally);
void Arrays(const Gpu& gpu, Tally& tally);
void Reset(const Gpu& gpu, Tally& tally);

// context_end.cc
void ContextEnd(const Gpu& gpu, Tally& tally);

// over_quota.cc
void OverQuota(const Gpu& gpu, Tally& tally);

// waiting_free.cc
void WaitingFree(const Gpu& gpu, Tally& tally);

// These print a JSON object of what they measure, and no steps.
void Granularity(const Gpu& gpu, Tally& tally);
void StaticMemory(const Gpu& gpu, Tally& tally);
void QueriesDuringCapture(const Gpu& gpu, Tally& tally);
void WorkDuringCapture(const Gpu& gpu, Tally& tally);

// Those that only this program has.
std::map<std::string, Scenario> OwnScenarios();

}  // namespace gpu

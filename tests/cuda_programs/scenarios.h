// Each scenario starts just after cuInit, and needs two devices of 1 GiB.

#pragma once

#include <cstddef>
#include <string>

#include "driver.h"
#include "require.h"

namespace cuda_programs {

// planted_scenarios.cc: the tests know these sizes by heart.
void EveryKind(const Driver& cuda, const std::string& unused);
void FailingCalls(const Driver& cuda, const std::string& unused);
void Teardown(const Driver& cuda, const std::string& export_name);
void ReusedContextHandle(const Driver& cuda, const std::string& unused);
void BesideAHostMapping(const Driver& cuda, const std::string& unused);
void Legacy(const Driver& cuda, const std::string& unused);
void Uncounted(const Driver& cuda, const std::string& export_name);
void FreedInStreamOrder(const Driver& cuda, const std::string& unused);

// random_scenario.cc and concurrent_scenario.cc
void Random(const Driver& cuda, const std::string& seed);
void Concurrent(const Driver& cuda, const std::string& seed);

// Calls that must succeed.

inline CUcontext UsePrimaryContext(const Driver& cuda, CUdevice device) {
  CUcontext context = nullptr;
  Expect(cuda.cuDevicePrimaryCtxRetain(&context, device));
  Expect(cuda.cuCtxSetCurrent(context));
  return context;
}

inline CUcontext PushNewContext(const Driver& cuda, CUdevice device) {
  CUcontext context = nullptr;
  Expect(cuda.cuCtxCreate_v2(&context, 0, device));
  return context;
}

inline CUdeviceptr AllocateDevice(const Driver& cuda, std::size_t size_bytes) {
  CUdeviceptr pointer = 0;
  Expect(cuda.cuMemAlloc_v2(&pointer, size_bytes));
  return pointer;
}

inline CUdeviceptr AllocateManaged(const Driver& cuda, std::size_t size_bytes) {
  CUdeviceptr pointer = 0;
  Expect(cuda.cuMemAllocManaged(&pointer, size_bytes, CU_MEM_ATTACH_GLOBAL));
  return pointer;
}

inline void* AllocatePinned(const Driver& cuda, std::size_t size_bytes) {
  void* pointer = nullptr;
  Expect(cuda.cuMemAllocHost_v2(&pointer, size_bytes));
  return pointer;
}

}  // namespace cuda_programs

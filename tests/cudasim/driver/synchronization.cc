// All work is already done, so a wait only checks for captures and lets the pools shrink.

#include <cuda.h>

#include <atomic>
#include <cstdint>

#include "cudasim_waits.h"
#include "driver/calls.h"

using cudasim::Context;
using cudasim::Machine;
using cudasim::PerThread;
using cudasim::Stream;
using cudasim::WithMachine;
using cudasim::WithStream;

namespace {

std::atomic<std::uint64_t> wait_count = 0;

template <typename Target>
CUresult Wait(Machine& machine, const Target& target) {
  ++wait_count;
  return machine.captures.CheckWait(target);
}

template <typename Target>
CUresult Synchronize(Machine& machine, const Target& target) {
  if (const CUresult error = Wait(machine, target)) return error;
  machine.pools.TrimAllToThresholds();
  return CUDA_SUCCESS;
}

}  // namespace

std::uint64_t cudasim_wait_count() { return wait_count; }

CUresult cuCtxSynchronize() {
  return cudasim::WithCurrentContext(
      [](Machine& machine, Context& context) { return Synchronize(machine, &context); });
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
  if (context == nullptr) return cuCtxSynchronize();
  return WithMachine([&](Machine& machine) {
    return machine.contexts.IsValid(context) ? Synchronize(machine, context)
                                             : CUDA_ERROR_INVALID_CONTEXT;
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return WithStream(handle,
                    [](Machine& machine, Stream& stream) { return Synchronize(machine, stream); });
}

CUresult cuStreamQuery(CUstream handle) {
  return WithStream(handle, [](Machine& machine, Stream& stream) { return Wait(machine, stream); });
}

CUresult cuEventSynchronize(CUevent event) {
  return WithMachine([&](Machine& machine) {
    return machine.streams.events.Find(event) ? Synchronize(machine, *event)
                                              : CUDA_ERROR_INVALID_HANDLE;
  });
}

CUresult cuEventQuery(CUevent event) {
  return WithMachine([&](Machine& machine) {
    return machine.streams.events.Find(event) ? Wait(machine, *event) : CUDA_ERROR_INVALID_HANDLE;
  });
}

CUresult cuStreamSynchronize_ptsz(CUstream stream) {
  return cuStreamSynchronize(PerThread(stream));
}

CUresult cuStreamQuery_ptsz(CUstream stream) { return cuStreamQuery(PerThread(stream)); }

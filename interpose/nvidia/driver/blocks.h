#pragma once

#include <cuda.h>

#include <cstdint>

#include "interpose/nvidia/driver/devices.h"
#include "interpose/nvidia/driver/driver.h"
#include "interpose/recorder/event_writer.h"

// Plain, pitched, managed and pinned blocks. Here and in the other families, a handler is given the
// real function and its arguments, calls it once, and returns its result.
namespace truepeak::cuda {

// With its stack.
void RecordAllocation(const Event& event);

// Records what came of a request for a block of the current context, a failure included.
void RecordRequest(CUresult result, uint32_t memory, uint64_t address, uint64_t size_bytes,
                   bool is_array = false);

// Does nothing unless the result is a lack of memory.
void RecordFailure(CUresult result, Place place, uint64_t size_bytes);

void AddFree(EventWriter& lease, uint64_t address);

// Says once that the figures lack something.
void NoteUncountedMemory();

template <uint32_t kMemory>
CUresult Allocate(auto real, auto* block, size_t size_bytes, auto... rest) {
  const CUresult result = real(block, size_bytes, rest...);
  RecordRequest(result, kMemory, result == CUDA_SUCCESS ? AddressOf(*block) : 0, size_bytes);
  return result;
}

CUresult AllocatePitched(auto real, CUdeviceptr* block, size_t* pitch, size_t width, size_t height,
                         unsigned element_bytes) {
  const CUresult result = real(block, pitch, width, height, element_bytes);
  const bool made = result == CUDA_SUCCESS;
  RecordRequest(result, kDevice, made ? *block : 0, (made ? *pitch : width) * height);
  return result;
}

CUresult Register(auto real, void* block, size_t size_bytes, unsigned flags) {
  const CUresult result = real(block, size_bytes, flags);
  RecordRequest(result, kPinned, AddressOf(block), size_bytes);
  return result;
}

CUresult Release(auto real, auto block) {
  ReleaseLease lease;
  const CUresult result = real(block);
  if (result == CUDA_SUCCESS) AddFree(lease, AddressOf(block));
  return result;
}

}  // namespace truepeak::cuda

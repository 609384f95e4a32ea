#pragma once

#include <cuda.h>

#include <cstdint>

#include "interpose/nvidia/driver/devices.h"
#include "interpose/nvidia/driver/driver.h"
#include "interpose/nvidia/driver/waiting_frees.h"
#include "interpose/recorder/event_writer.h"

// Handlers for plain, pitched, managed and pinned CUDA blocks. Each handler in hooked_functions.h
// is given the real function and its arguments, calls it once, and returns its result.
namespace truepeak::cuda {

void RecordAllocation(const EventMessage& event);

// Records what came of a request for a block of the current context, a failure included.
void RecordRequest(CUresult result, uint32_t memory, uint64_t address, uint64_t size_bytes,
                   bool is_array = false);

// Does nothing unless the result is a lack of memory.
void RecordFailure(CUresult result, Place place, uint64_t size_bytes);

// Warns, once, that the program may have taken device memory that the figures lack.
void NoteUncountedMemory();

// Calls `then` if the driver call with this result has succeeded. Passes the result on.
CUresult IfSuccess(CUresult result, auto then) {
  if (result == CUDA_SUCCESS) then();
  return result;
}

// Makes a driver call that frees memory. On success, records `event` with the call's start time.
CUresult RecordRelease(const EventMessage& event, auto real, auto... arguments) {
  ReleaseWriter writer;
  return IfSuccess(real(arguments...), [&] { writer.Add(event); });
}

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

// For a call that may wait for the device before it frees the block.
CUresult ReleaseAfterWait(auto real, auto block) {
  return RecordDeparture({AddressOf(block)}, [&] { return real(block); });
}

// `stream` is given for cuMemFreeAsync, which frees nothing while the stream is being captured.
CUresult Release(auto real, auto block, auto... stream) {
  ReleaseWriter writer;
  return IfSuccess(real(block, stream...), [&] {
    if (AddressOf(block) == 0 || (WasCaptured(stream) || ...)) return;
    Departure{AddressOf(block)}.AddTo(writer);
  });
}

}  // namespace truepeak::cuda

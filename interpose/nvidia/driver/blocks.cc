#include "interpose/nvidia/driver/blocks.h"

#include <atomic>

#include "interpose/frameworks/recognition.h"
#include "interpose/nvidia/driver/memory_pools.h"
#include "interpose/scopes/scopes.h"
#include "interpose/stacks/stacks.h"

namespace truepeak::cuda {

void RecordAllocation(const EventMessage& event) {
  RecordFinishedFrees();
  const StackId stack =
      scopes::AllocatesForAll(hook_caller) ? stacks::CaptureAsShared() : stacks::Capture();
  EventWriter().AddStack(stack).Add(event);
}

void RecordRequest(CUresult result, uint32_t memory, uint64_t address, uint64_t size_bytes,
                   bool is_array) {
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY) return;
  // The driver may have shrunk its memory pools to make room, and that must be recorded first.
  RefreshPools();
  const std::optional<uint32_t> ordinal = CurrentOrdinal();
  if (result != CUDA_SUCCESS)
    return RecordFailure(result, {memory, ordinal.value_or(0)}, size_bytes);
  if (address == 0) return;
  if (ordinal) {
    UseDevice(*ordinal);
  } else if (memory != kPinned) {
    return NoteUncountedMemory();
  }
  EventMessage allocation(field::Event::kCudaAllocate);
  allocation.Uint(field::CudaAllocate::kAddress, address)
      .Uint(field::CudaAllocate::kSizeBytes, size_bytes)
      .Uint(field::CudaAllocate::kMemory, memory)
      .Uint(field::CudaAllocate::kOrdinal, ordinal.value_or(0))
      .Uint(field::CudaAllocate::kContext, AddressOf(CurrentContext()))
      .Uint(field::CudaAllocate::kArray, is_array ? 1 : 0);
  if (pools::IsBuildingPool()) allocation.Uint(field::CudaAllocate::kPreallocation, 1);
  RecordAllocation(allocation);
  if (memory != kPinned) pools::NoteUnrecognisedPools();
}

void RecordFailure(CUresult result, Place place, uint64_t size_bytes) {
  if (result != CUDA_ERROR_OUT_OF_MEMORY) return;
  if (place.memory != kPinned) UseDevice(place.ordinal);
  EventMessage failure(field::Event::kCudaFailure);
  failure.Uint(field::CudaFailure::kSizeBytes, size_bytes)
      .Uint(field::CudaFailure::kMemory, place.memory)
      .Uint(field::CudaFailure::kOrdinal, place.ordinal);
  stacks::RecordWithStack(failure);
}

void NoteUncountedMemory() {
  static constinit std::atomic<bool> noted = false;
  if (noted.exchange(true)) return;
  RecordNotice("cuda_uncounted",
               "the program may have taken device memory in a way that could not be followed, so "
               "the cudaN series may be too low. Record with --cupti for a second count");
}

}  // namespace truepeak::cuda

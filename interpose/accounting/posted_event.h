#pragma once

#include <cstdint>
#include <string_view>

#include "interpose/accounting/heap.h"
#include "proto/buffers.h"

namespace truepeak::accounting {

// Kinds from 1000 on go only to the LiveLedger, never to a trace. The three measurement kinds carry
// the measurement's id in kMeasurementIdField.
inline constexpr uint32_t kBeginMeasurement = 1000;
inline constexpr uint32_t kReadMeasurement = 1001;
inline constexpr uint32_t kEndMeasurement = 1002;
inline constexpr uint32_t kMeasurementIdField = 1;
// munmap failed after its Unmap event had been posted. This event has no fields.
inline constexpr uint32_t kUnmapRefused = 1003;
// A heap block of kLargeBlockBytes or more was freed or allocated, or both in a realloc.
inline constexpr uint32_t kLargeBlocks = 1004;
inline constexpr uint32_t kEndedBytesField = 1;
inline constexpr uint32_t kEndedStackField = 2;
inline constexpr uint32_t kBegunBytesField = 3;
inline constexpr uint32_t kBegunStackField = 4;
// The same for sampled small blocks, of which only the stacks are told. A realloc between a large
// block and a sample is a kLargeBlocks with one of these fields.
inline constexpr uint32_t kSampledBlocks = 1005;
inline constexpr uint32_t kEndedSampleField = 5;
inline constexpr uint32_t kBegunSampleField = 6;

// Whether a step or a measurement may begin or end at an event of this kind.
constexpr bool IsBoundary(uint32_t kind) {
  return kind == field::Event::kStepBegin || kind == field::Event::kStepEnd ||
         kind == kBeginMeasurement || kind == kReadMeasurement;
}

// Whether an event of this kind carries the estimate of the heap's small blocks.
constexpr bool CarriesSmallBlocks(uint32_t kind) {
  return IsBoundary(kind) || kind == kLargeBlocks || kind == kSampledBlocks ||
         kind == field::Event::kSample || kind == field::Event::kHeapFailure;
}

// Whether events of this kind bear on the live figures, or on a summary trace that may yet begin.
constexpr bool IsForLedger(uint32_t kind) {
  using namespace field::Event;  // NOLINT(google-build-using-namespace)
  constexpr auto bits = [](auto... kinds) { return ((uint64_t{1} << kinds) | ...); };
  constexpr uint64_t kFollowed = bits(
      kMap, kUnmap, kProtect, kRemapFrom, kRemapTo, kCudaAllocate, kCudaFree, kCudaContextEnd,
      kCudaFailure, kCudaCreate, kCudaRetain, kCudaRelease, kCudaMap, kCudaUnmap, kCudaPoolSize,
      kCudaPoolEnd, kGraphBegin, kGraphNode, kGraphEdge, kGraphLaunch, kPoolAllocate, kPoolFree,
      kStepBegin, kStepEnd, kNotice, kPoolFailure, kHeapFailure, kTorchSample, kDeviceSample,
      kScope, kCaptureBegin, kCaptureEnd, kGraphCopy, kGraphEnd, kBlockRole, kBatch);
  if (kind >= kEarlierBlock && kind <= kEarlierBlocksListed) return true;
  return kind < 64 && (kFollowed >> kind & 1) != 0;
}

// Whether events of this kind can reuse an address or a handle that another thread has just freed.
constexpr bool Acquires(uint32_t kind) {
  using namespace field::Event;  // NOLINT(google-build-using-namespace)
  return kind == kMap || kind == kRemapTo || kind == kCudaAllocate || kind == kCudaCreate ||
         kind == kCudaMap || kind == kGraphLaunch;
}

// Whether events of this kind come from a ReleaseWriter, and so may be posted long after the stamp.
constexpr bool Releases(uint32_t kind) {
  using namespace field::Event;  // NOLINT(google-build-using-namespace)
  return kind == kRemapFrom || kind == kCudaFree || kind == kCudaContextEnd ||
         kind == kCudaPoolEnd || kind == kCudaRelease || kind == kCudaUnmap || kind == kGraphEnd;
}

// Who hands out an address. Two events' order matters only if they have the same provider.
enum Provider : uint8_t { kKernel, kCudaDriver, kProviderCount };

// Only for a kind of which Acquires() or Releases() is true.
constexpr Provider ProviderOf(uint32_t kind) {
  using namespace field::Event;  // NOLINT(google-build-using-namespace)
  return kind == kMap || kind == kRemapFrom || kind == kRemapTo ? kKernel : kCudaDriver;
}

// An EventMessage on its way to the ledger.
struct PostedEvent {
  uint64_t ticks;
  // The order of posting, which decides between events with the same ticks.
  uint64_t ticket;
  // A field number of the Event message, or one of the kinds at the top of this file.
  uint32_t kind;
  uint32_t stream;
  StackId stack;
  // Set only if IsBoundary(kind).
  uint64_t time_ns;
  // Set only if CarriesSmallBlocks(kind).
  heap::PeakAndEnd heap;
  std::string_view message;
};

}  // namespace truepeak::accounting

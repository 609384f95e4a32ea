#pragma once

#include <cstdint>
#include <string_view>

#include "interpose/accounting/heap.h"
#include "proto/buffers.h"

namespace truepeak::live {

// Kinds of event that no trace has. Their one field is the id of a measurement.
inline constexpr uint32_t kBeginMeasurement = 1000;
inline constexpr uint32_t kReadMeasurement = 1001;
inline constexpr uint32_t kEndMeasurement = 1002;
inline constexpr uint32_t kMeasurementIdField = 1;
// Nor this one, which has no field: an Unmap that was posted ahead of its call did not happen.
inline constexpr uint32_t kUnmapRefused = 1003;
// Nor this one: a large heap block has ended, another has begun, or both.
inline constexpr uint32_t kLargeBlocks = 1004;
inline constexpr uint32_t kEndedBytesField = 1;
inline constexpr uint32_t kEndedStackField = 2;
inline constexpr uint32_t kBegunBytesField = 3;
inline constexpr uint32_t kBegunStackField = 4;

// Whether figures may begin or end at it.
constexpr bool IsBoundary(uint32_t kind) {
  return kind == field::Event::kStepBegin || kind == field::Event::kStepEnd ||
         kind == kBeginMeasurement || kind == kReadMeasurement;
}

// Whether it brings news of the heap's small blocks.
constexpr bool CutsTheHeap(uint32_t kind) {
  return IsBoundary(kind) || kind == kLargeBlocks || kind == field::Event::kSample ||
         kind == field::Event::kHeapFailure;
}

// Whether it bears on the live figures, or on a summary that may yet begin.
constexpr bool IsFollowed(uint32_t kind) {
  using namespace field::Event;  // NOLINT(google-build-using-namespace)
  constexpr auto bits = [](auto... kinds) { return ((uint64_t{1} << kinds) | ...); };
  constexpr uint64_t kFollowed =
      bits(kMap, kUnmap, kProtect, kRemapFrom, kRemapTo, kCudaAllocate, kCudaFree, kCudaContextEnd,
           kCudaFailure, kCudaCreate, kCudaRetain, kCudaRelease, kCudaMap, kCudaUnmap,
           kCudaPoolSize, kCudaPoolEnd, kGraphBegin, kGraphNode, kGraphEdge, kGraphLaunch,
           kPoolAllocate, kPoolFree, kStepBegin, kStepEnd, kNotice, kPoolFailure, kHeapFailure,
           kTorchSample, kDeviceSample, kScope);
  return kind < 64 && (kFollowed >> kind & 1) != 0;
}

// Whether it may be of an address or a handle that has just been given up.
constexpr bool Acquires(uint32_t kind) {
  using namespace field::Event;  // NOLINT(google-build-using-namespace)
  return kind == kMap || kind == kRemapTo || kind == kCudaAllocate || kind == kCudaCreate ||
         kind == kCudaMap || kind == kGraphLaunch;
}

// Whether it is added under a ReleaseWriter, and so may be posted long after its stamp.
constexpr bool Releases(uint32_t kind) {
  using namespace field::Event;  // NOLINT(google-build-using-namespace)
  return kind == kRemapFrom || kind == kCudaFree || kind == kCudaContextEnd ||
         kind == kCudaPoolEnd || kind == kCudaRelease || kind == kCudaUnmap;
}

// Who hands addresses out. The order of events matters only within one.
enum Provider : uint8_t { kKernel, kCudaDriver, kProviderCount };

// For an event that acquires or releases.
constexpr Provider ProviderOf(uint32_t kind) {
  using namespace field::Event;  // NOLINT(google-build-using-namespace)
  return kind == kMap || kind == kRemapFrom || kind == kRemapTo ? kKernel : kCudaDriver;
}

// An Event on its way to the ledger.
struct PostedEvent {
  uint64_t ticks;
  // Orders events with the same ticks.
  uint64_t ticket;
  // Its field number in Event.
  uint32_t kind;
  uint32_t stream;
  StackId stack;
  // Only for a boundary.
  uint64_t time_ns;
  // Only if it cuts the heap.
  heap::Stretch heap;

  uint32_t size_bytes;
  char bytes[kMaxEventBytes];

  std::string_view message() const { return {bytes, size_bytes}; }
};

}  // namespace truepeak::live

#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>

#include "analysis/hindsight.h"
#include "analysis/levels.h"
#include "proto/trace.pb.h"

namespace truepeak {

// Which series some memory of the driver belongs to.
struct Place {
  trace::CudaMemory memory = trace::DEVICE;
  uint32_t ordinal = 0;

  bool IsDevice(uint32_t wanted) const { return memory == trace::DEVICE && ordinal == wanted; }

  // The series of all that is owned there.
  Series owned() const {
    if (memory == trace::PINNED) return kHostPinned;
    return CudaSeries(ordinal, memory == trace::MANAGED ? kManaged : kDriver);
  }
};

// For any message with a `memory` and an `ordinal`.
Place PlaceOf(const auto& message) { return {message.memory(), message.ordinal()}; }

// A block from the driver, or one inside a pool of the driver's memory.
struct DeviceBlock : Hindsight::Verdict {
  int64_t size_bytes = 0;
  Place place;
  StackId stack = kNoStack;

  // `sign` is 1 when it begins and -1 when it ends. A block that backs a pool is never in use: what
  // is cut from it is.
  void CountAsOwned(Levels& levels, int sign) const {
    levels.Change(place.owned(), Holding::OfBlock(stack, size_bytes, sign));
    if (!backs_a_pool) CountOnDevice(levels, kUsed, sign);
  }

  void CountAsReserved(Levels& levels, int sign) const {
    if (backs_a_pool) CountOnDevice(levels, kReserved, sign);
  }

  void CountAsPooled(Levels& levels, int sign) const {
    if (backs_a_pool) return;
    CountOnDevice(levels, kAllocated, sign);
    CountOnDevice(levels, kUsed, sign);
  }

 private:
  void CountOnDevice(Levels& levels, DeviceSeries which, int sign) const {
    if (place.memory != trace::DEVICE) return;
    levels.Change(CudaSeries(place.ordinal, which), Holding::OfBlock(stack, size_bytes, sign));
  }
};

// Disjoint ranges of addresses: from the start of each to its end.
using AddressRanges = std::map<uint64_t, uint64_t>;

// The entries that overlap [start, end), of a map from the starts of disjoint ranges to anything
// with a `size_bytes`.
template <typename Value>
auto Overlapping(std::map<uint64_t, Value>& ranges, uint64_t start, uint64_t end) {
  auto first = ranges.lower_bound(start);
  if (first != ranges.begin()) {
    const auto& [before, value] = *std::prev(first);
    if (start - before < static_cast<uint64_t>(value.size_bytes)) --first;
  }
  struct Range {
    decltype(first) from, to;
    auto begin() const { return from; }
    auto end() const { return to; }
  };
  return Range{first, ranges.lower_bound(std::max(start, end))};
}

}  // namespace truepeak

#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <utility>

#include "ledger/accounting/levels.h"
#include "ledger/device/slab_classifier.h"
#include "ledger/platform.h"

namespace truepeak {

// Where some of the driver's memory is, which decides the series that it counts in.
struct Place {
  trace::CudaMemory memory = trace::DEVICE;
  uint32_t ordinal = 0;

  bool IsDevice(uint32_t wanted) const { return memory == trace::DEVICE && ordinal == wanted; }

  // The series that counts all the memory which the process owns in this place.
  Series owned() const {
    if (memory == trace::PINNED) return kHostPinned;
    return DeviceSeries(ordinal, memory == trace::MANAGED ? kManaged : kDriver);
  }
};

// The Place that an event names: `message` is any with the fields `memory` and `ordinal`.
Place PlaceOf(const auto& message) { return {message.memory(), message.ordinal()}; }

// A block from the driver, or one inside a pool of the driver's memory.
struct DeviceBlock : SlabClassifier::Verdict {
  int64_t size_bytes = 0;
  Place place;
  StackId stack = kNoStack;
  bool is_pooled = false;

  // `sign` is 1 when the block begins and -1 when it ends. A slab never counts as `used`: the
  // blocks that a pool cuts from it do.
  void CountAsOwned(Levels& levels, int sign) const {
    levels.Change(place.owned(), Held(sign));
    CountIf(!is_slab, levels, kUsed, sign);
  }

  void CountAsReserved(Levels& levels, int sign) const {
    CountIf(is_slab, levels, kReserved, sign);
  }

  void CountAsPooled(Levels& levels, int sign) const {
    CountIf(!is_slab, levels, kAllocated, sign);
    CountIf(!is_slab, levels, kUsed, sign);
  }

  // Call when a pool cuts a block from this block. It corrects the series that counted it as used.
  void BecomeSlab(Levels& levels) {
    if (std::exchange(is_slab, true) || place.memory != trace::DEVICE) return;
    levels.Revise(id, DeviceSeries(place.ordinal, kUsed), Held(-1));
    levels.Revise(id, DeviceSeries(place.ordinal, is_pooled ? kAllocated : kReserved),
                  Held(is_pooled ? -1 : 1));
  }

 private:
  Holding Held(int sign) const { return Holding::OfBlock(stack, size_bytes, sign); }

  void CountIf(bool counts, Levels& levels, DeviceKind which, int sign) const {
    if (place.memory != trace::DEVICE) return;
    levels.ChangeIf(counts, id, DeviceSeries(place.ordinal, which), Held(sign));
  }
};

// Disjoint ranges of addresses: from the start of each to its end.
using AddressRanges = std::map<uint64_t, uint64_t>;

// The entries that overlap [start, end). `ranges` maps the start of each disjoint range to a value
// that has a `size_bytes`.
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

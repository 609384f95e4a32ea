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
  // For a pool's block: the program has freed it, but a stream still needs it. It then counts as
  // `used`, and no longer as `allocated`.
  bool is_pending = false;
  // For a pool's block: how much of it has no memory mapped under it, and so counts nowhere.
  int64_t unmapped_bytes = 0;
  // Only a pool's block has one.
  Role role = Role::kUnknown;

  // `sign` is 1 when the block begins and -1 when it ends. A slab never counts as `used`: the
  // blocks that a pool cuts from it do.
  void CountAsOwned(Levels& levels, int sign) const {
    levels.Change(place.owned(), Held(sign));
    CountIf(!is_slab, levels, kUsed, Held(sign));
  }

  void CountAsReserved(Levels& levels, int sign) const {
    CountIf(is_slab, levels, kReserved, Held(sign));
  }

  void CountAsPooled(Levels& levels, int sign) const { ChangePooled(levels, Held(sign)); }

  void BecomePending(Levels& levels) {
    if (!std::exchange(is_pending, true)) CountIf(!is_slab, levels, kAllocated, Held(-1));
  }

  // `bytes` is negative when memory is mapped under the block again.
  void AddUnmapped(Levels& levels, int64_t bytes) {
    const Holding before = Held(1);
    unmapped_bytes = std::clamp<int64_t>(unmapped_bytes + bytes, 0, size_bytes);
    const Holding after = Held(1);
    if (after.bytes == before.bytes) return;
    ChangePooled(levels, {stack, after.bytes - before.bytes, after.count - before.count, role});
  }

  void SetRole(Levels& levels, Role new_role) {
    if (!is_slab && place.memory == trace::DEVICE) {
      if (!is_pending)
        levels.ChangeRole(id, DeviceSeries(place.ordinal, kAllocated), Held(1), new_role);
      levels.ChangeRole(id, DeviceSeries(place.ordinal, kUsed), Held(1), new_role);
    }
    role = new_role;
  }

  // Call when a pool cuts a block from this block. It corrects the series that counted it as used.
  void BecomeSlab(Levels& levels) {
    if (std::exchange(is_slab, true) || place.memory != trace::DEVICE) return;
    levels.Revise(id, DeviceSeries(place.ordinal, kUsed), Held(-1));
    if (is_pooled) {
      levels.Revise(id, DeviceSeries(place.ordinal, kAllocated), Held(is_pending ? 0 : -1));
    } else {
      levels.Revise(id, DeviceSeries(place.ordinal, kReserved), Held(1));
    }
  }

 private:
  Holding Held(int sign) const {
    return Holding::OfBlock(stack, size_bytes - unmapped_bytes, sign, role);
  }

  void ChangePooled(Levels& levels, const Holding& change) const {
    if (!is_pending) CountIf(!is_slab, levels, kAllocated, change);
    CountIf(!is_slab, levels, kUsed, change);
  }

  void CountIf(bool counts, Levels& levels, DeviceKind which, const Holding& change) const {
    if (place.memory != trace::DEVICE) return;
    levels.ChangeIf(counts, id, DeviceSeries(place.ordinal, which), change);
  }
};

// Hears when the driver's memory under the pools' blocks goes, or comes back. Each call is for the
// addresses [start, end).
class SlabListener {
 public:
  virtual ~SlabListener() = default;

  // The addresses are given up, so no block in them can ever be used again.
  virtual void OnSlabFreed(uint64_t start, uint64_t end) = 0;
  virtual void OnSlabUnmapped(uint64_t start, uint64_t end) = 0;
  // `block` has been mapped there, and is a slab if a pool has blocks in it.
  virtual void OnMapped(uint64_t start, uint64_t end, DeviceBlock& block) = 0;
};

// How many bytes two ranges have in common, each given by its start and its size.
inline int64_t BytesInCommon(uint64_t first, uint64_t first_bytes, uint64_t second,
                             uint64_t second_bytes) {
  const uint64_t start = std::max(first, second);
  const uint64_t end = std::min(first + first_bytes, second + second_bytes);
  return static_cast<int64_t>(std::max(start, end) - start);
}

// Disjoint ranges of addresses: from the start of each to its end.
using AddressRanges = std::map<uint64_t, uint64_t>;

// The first entry that has `address` or lies above it. `ranges` maps the start of each disjoint
// range to a value that has a `size_bytes`.
auto FirstFrom(auto& ranges, uint64_t address) {
  auto first = ranges.lower_bound(address);
  if (first == ranges.begin()) return first;
  const auto before = std::prev(first);
  return address - before->first < static_cast<uint64_t>(before->second.size_bytes) ? before
                                                                                    : first;
}

// The entries of such a map that overlap [start, end).
auto Overlapping(auto& ranges, uint64_t start, uint64_t end) {
  const auto first = FirstFrom(ranges, start);
  auto last = first;
  while (last != ranges.end() && last->first < std::max(start, end)) ++last;
  struct Range {
    decltype(last) from, to;
    auto begin() const { return from; }
    auto end() const { return to; }
  };
  return Range{first, last};
}

}  // namespace truepeak

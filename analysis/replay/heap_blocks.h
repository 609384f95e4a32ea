#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ledger/model/holdings.h"

namespace truepeak {

// The live blocks of a heap, by address. Half of a replay's operations are removals, and in
// absl::flat_hash_map those leave tombstones, which made it a third of a report's time.
class HeapBlocks {
 public:
  // Returns the block that was there, or an empty one.
  HostBlock Exchange(uint64_t address, HostBlock block) {
    Entry& entry = entries_[Find(address)];
    const HostBlock old{entry.size_bytes, entry.stack};
    const bool is_new = !entry.is_used;
    entry = {address, block.size_bytes, block.stack, true};
    if (is_new && ++size_ > most_) [[unlikely]] {
      Grow();
    }
    return old;
  }

  // An empty block if there is none.
  HostBlock Take(uint64_t address) {
    size_t gap = Find(address);
    const HostBlock block{entries_[gap].size_bytes, entries_[gap].stack};
    if (!entries_[gap].is_used) return block;
    // No entry may have a gap between its home and its place.
    for (size_t i = After(gap); entries_[i].is_used; i = After(i)) {
      if (((i - HomeOf(entries_[i].address)) & mask_) < ((i - gap) & mask_)) continue;
      entries_[std::exchange(gap, i)] = entries_[i];
    }
    entries_[gap] = {};
    --size_;
    return block;
  }

 private:
  struct Entry {
    uint64_t address = 0;
    int64_t size_bytes = 0;
    StackId stack = kNoStack;
    bool is_used = false;
  };

  static constexpr size_t kFirstCapacity = 64;

  size_t After(size_t place) const { return (place + 1) & mask_; }

  size_t HomeOf(uint64_t address) const {
    const auto product = static_cast<unsigned __int128>(address) * 0x9e3779b97f4a7c15;
    return (static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64)) >> 20 & mask_;
  }

  // Its place, or the free one that it would take.
  size_t Find(uint64_t address) const {
    size_t place = HomeOf(address);
    // One branch, which goes the same way for a block that is there and for one that is not.
    while ((entries_[place].is_used & (entries_[place].address != address)) != 0) {
      place = After(place);
    }
    return place;
  }

  void Grow();

  std::vector<Entry> entries_{kFirstCapacity};
  size_t mask_ = kFirstCapacity - 1;
  size_t size_ = 0;
  size_t most_ = kFirstCapacity / 8;
};

}  // namespace truepeak

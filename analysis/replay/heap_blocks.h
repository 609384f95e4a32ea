#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ledger/model/holdings.h"

namespace truepeak {

// The live blocks of a heap, by address: a hash table with linear probing and no tombstones. Half
// of a replay's operations are removals, so absl::flat_hash_map took a third of a report's time.
class HeapBlocks {
 public:
  // Stores `block`, and returns the block that was at the address, or an empty block.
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

  // Removes and returns the block at the address, or returns an empty block if there is none.
  HostBlock Take(uint64_t address) {
    size_t gap = Find(address);
    const HostBlock block{entries_[gap].size_bytes, entries_[gap].stack};
    if (!entries_[gap].is_used) return block;
    // Shift later entries back: a probe must meet no gap between an entry's home and its slot.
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

  // The index of the address's entry, or of the free slot that the address would take.
  size_t Find(uint64_t address) const {
    size_t place = HomeOf(address);
    // `&` makes this a single branch, which goes the same way whether or not the block is found.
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

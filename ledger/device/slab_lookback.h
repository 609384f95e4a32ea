#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "ledger/device/slab_classifier.h"

namespace truepeak {

// The latest changes of a process, held back while a driver block among them can still turn out to
// be a slab. A pool cuts its first tensor in the call that takes the slab, so a short list will do.
//
//   event                         the list afterwards; a change in brackets does not count
//   cuMemAlloc of 8 GiB           used +8, (reserved +8)
//   a tensor of 1 GiB inside it   (used +8), reserved +8, used +1
template <typename Change>
class SlabLookback {
 public:
  using BlockId = SlabClassifier::BlockId;
  static constexpr BlockId kNoBlock = UINT64_MAX;

  struct Entry {
    Change change;
    // The block whose verdict decides whether the change counts, and the series that it changes.
    BlockId block = kNoBlock;
    Series series = 0;
    bool counts = true;
  };

  std::span<const Entry> entries() const { return entries_; }
  void Add(Entry entry) { entries_.push_back(std::move(entry)); }

  // Passes the oldest `count` entries to `apply`, and drops them: they are final.
  void Settle(size_t count, auto apply) {
    for (const Entry& entry : entries().first(count)) {
      apply(entry);
      if (entry.block != kNoBlock) GiveUpOn(entry.block);
    }
    entries_.erase(entries_.begin(), entries_.begin() + static_cast<ptrdiff_t>(count));
  }

  // Call when a change of `block` is final. HasAllOf() is then false for it and all older blocks.
  void GiveUpOn(BlockId block) { first_whole_block_ = std::max(first_whole_block_, block + 1); }
  bool HasAllOf(BlockId block) const { return block >= first_whole_block_; }

  // Flips `counts` in the block's listed changes of `series`, and passes each change to `revised`.
  void Revise(BlockId block, Series series, auto revised) {
    for (Entry& entry : entries_) {
      if (entry.block != block || entry.series != series) continue;
      entry.counts = !entry.counts;
      revised(entry);
    }
  }

  // Passes the block's changes of `series` to `edit`, latest first, until that returns false.
  void EditBack(BlockId block, Series series, auto edit) {
    for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
      if (entry->block == block && entry->series == series && !edit(entry->change)) return;
    }
  }

 private:
  std::vector<Entry> entries_;
  BlockId first_whole_block_ = 0;
};

}  // namespace truepeak

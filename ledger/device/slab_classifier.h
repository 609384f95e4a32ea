#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <utility>

#include "ledger/model/holdings.h"
#include "ledger/model/series.h"

namespace truepeak {

// Which blocks back a pool. That shows only when a tensor is cut from one, yet it holds from the
// block's start: otherwise a slab would be the peak of `used`. So a trace is replayed twice, and
// blocks are known by the order in which they were made. The recorder has no second replay, and
// revises what it has counted.
class SlabClassifier {
 public:
  using BlockId = uint64_t;
  using SlabSet = std::set<BlockId>;

  // `look_ahead` gives what a whole replay finds. It is called only if there is a block.
  explicit SlabClassifier(std::function<SlabSet()> look_ahead = nullptr)
      : look_ahead_(std::move(look_ahead)) {}

  // For a trace that is still growing: `ask` gives each block's verdict as the block is made.
  static SlabClassifier Asking(std::function<bool(BlockId)> ask) {
    SlabClassifier slabs;
    slabs.ask_ = std::move(ask);
    return slabs;
  }

  struct Verdict {
    BlockId id;
    bool is_slab;
  };

  Verdict OnNewBlock() {
    if (look_ahead_ != nullptr) known_ = std::exchange(look_ahead_, nullptr)();
    const BlockId id = block_count_++;
    return {id, ask_ != nullptr ? ask_(id) : known_.contains(id)};
  }

 private:
  std::function<SlabSet()> look_ahead_;
  std::function<bool(BlockId)> ask_;
  SlabSet known_;
  BlockId block_count_ = 0;
};

// Hears of the changes that depend on a block's verdict, each before the level changes.
class VerdictListener {
 public:
  virtual ~VerdictListener() = default;

  // With the other verdict, `counts` would be the opposite.
  virtual void OnDependentChange(SlabClassifier::BlockId /*block*/, Series /*series*/,
                                 const Holding& /*change*/, bool /*counts*/) {}

  // The block turns out to back a pool, so the series is off by -`correction`.
  virtual void OnRevision(SlabClassifier::BlockId block, Series series,
                          const Holding& correction) = 0;
};

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <utility>

#include "ledger/holdings.h"
#include "ledger/series.h"

namespace truepeak {

// Which blocks back a pool. That shows only when a tensor is cut from one, yet it holds from the
// block's start: otherwise a slab would be the peak of `used`. So a trace is replayed twice, and
// blocks are known by the order in which they were made. The recorder has no second replay, and
// revises what it has counted.
class Hindsight {
 public:
  using BlockId = uint64_t;
  using Backers = std::set<BlockId>;

  // `look_ahead` gives what a whole replay finds. It is called only if there is a block.
  explicit Hindsight(std::function<Backers()> look_ahead = nullptr)
      : look_ahead_(std::move(look_ahead)) {}

  // For a trace that is still growing: `ask` gives each block's verdict as the block is made.
  static Hindsight Asking(std::function<bool(BlockId)> ask) {
    Hindsight hindsight;
    hindsight.ask_ = std::move(ask);
    return hindsight;
  }

  struct Verdict {
    BlockId id;
    bool backs_a_pool;
  };

  Verdict OnNewBlock() {
    if (look_ahead_ != nullptr) known_ = std::exchange(look_ahead_, nullptr)();
    const BlockId id = block_count_++;
    return {id, ask_ != nullptr ? ask_(id) : known_.contains(id)};
  }

 private:
  std::function<Backers()> look_ahead_;
  std::function<bool(BlockId)> ask_;
  Backers known_;
  BlockId block_count_ = 0;
};

// Hears of the changes that depend on a block's verdict, each before the level changes.
class VerdictListener {
 public:
  virtual ~VerdictListener() = default;

  // With the other verdict, `counts` would be the opposite.
  virtual void OnDependentChange(Hindsight::BlockId /*block*/, Series /*series*/,
                                 const Holding& /*change*/, bool /*counts*/) {}

  // The block turns out to back a pool, so the series is off by -`correction`.
  virtual void OnRevision(Hindsight::BlockId block, Series series, const Holding& correction) = 0;
};

}  // namespace truepeak

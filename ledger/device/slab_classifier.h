#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "ledger/model/holdings.h"
#include "ledger/model/series.h"

namespace truepeak {

// Decides which driver blocks are slabs: blocks that a framework's pool cuts into tensors. A slab
// counts as `reserved`, and only its tensors as `used`. That must hold from the slab's start, yet
// it shows only at the first tensor:
//
//   event                 used, taking the block for plain   used, knowing that it is a slab
//   cuMemAlloc of 8 GiB   8 GiB, a false peak                0
//   a tensor of 1 GiB     1 GiB                              1 GiB
//
// There are two ways to know in time. The analyzer reads ahead in the trace, with a SlabLookahead.
// The recorder cannot, so it takes each block for plain, and a VerdictListener corrects the latest
// changes when a tensor proves otherwise.
class SlabClassifier {
 public:
  // Blocks are numbered in the order in which they were made, which is the same in every replay.
  using BlockId = uint64_t;

  struct Verdict {
    BlockId id;
    bool is_slab;
  };

  // `is_slab` is asked about each block as the block is made. Without it, all start as plain.
  explicit SlabClassifier(std::function<bool(BlockId)> is_slab = nullptr)
      : is_slab_(std::move(is_slab)) {}

  Verdict OnNewBlock() {
    const BlockId id = block_count_++;
    return {id, is_slab_ != nullptr && is_slab_(id)};
  }

  // For a block that cannot be a slab, such as a tensor on the host.
  BlockId NewId() { return block_count_++; }
  BlockId next_id() const { return block_count_; }

 private:
  std::function<bool(BlockId)> is_slab_;
  BlockId block_count_ = 0;
};

// Hears of each change that a later verdict on its block may revise, before the level changes.
// Every change of a pool's live block is one.
class VerdictListener {
 public:
  virtual ~VerdictListener() = default;

  // The change applies only if it `counts`. With the other verdict, `counts` would be the opposite.
  virtual void OnDependentChange(SlabClassifier::BlockId /*block*/, Series /*series*/,
                                 const Holding& /*change*/, bool /*counts*/) {}

  // A block that was taken for plain is a slab. Adding `correction` makes the series right again.
  virtual void OnRevision(SlabClassifier::BlockId block, Series series,
                          const Holding& correction) = 0;

  // A block, which is all of `held`, has turned out to have another role. No level changes.
  virtual void OnNewRole(SlabClassifier::BlockId /*block*/, Series /*series*/,
                         const Holding& /*held*/, Role /*role*/) {}
};

}  // namespace truepeak

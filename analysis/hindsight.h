#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <utility>

namespace truepeak {

// Which blocks back a pool. That shows only when a tensor is cut from one, yet it holds from the
// block's start: otherwise a slab would be the peak of `used`. So a trace is replayed twice, and
// blocks are known by the order in which they were made.
class Hindsight {
 public:
  using BlockId = uint64_t;
  using Backers = std::set<BlockId>;

  // `look_ahead` gives what a whole replay finds. It is called only if there is a block.
  explicit Hindsight(std::function<Backers()> look_ahead = nullptr)
      : look_ahead_(std::move(look_ahead)) {}

  struct Verdict {
    BlockId id;
    bool backs_a_pool;
  };

  Verdict OnNewBlock() {
    if (look_ahead_ != nullptr) known_ = std::exchange(look_ahead_, nullptr)();
    const BlockId id = block_count_++;
    return {id, known_.contains(id)};
  }

  void OnBacksAPool(BlockId id) { found_.insert(id); }

  const Backers& found() const { return found_; }

 private:
  std::function<Backers()> look_ahead_;
  Backers known_;
  Backers found_;
  BlockId block_count_ = 0;
};

}  // namespace truepeak

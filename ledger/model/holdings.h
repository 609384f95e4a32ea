#pragma once

#include <cstdint>
#include <vector>

#include "ledger/model/series.h"
#include "ledger/model/stack_id.h"
#include "ledger/platform.h"

namespace truepeak {

// The live blocks that one stack allocated, or a change of them.
struct Holding {
  StackId stack = kNoStack;
  int64_t bytes = 0;
  int64_t count = 0;

  // `sign` is 1 when the block begins and -1 when it ends. An empty block is not counted.
  static Holding OfBlock(StackId stack, int64_t size_bytes, int sign) {
    return {stack, sign * size_bytes, size_bytes != 0 ? sign : 0};
  }
};

struct HostBlock {
  int64_t size_bytes = 0;
  StackId stack = kNoStack;

  Holding Begun() const { return Holding::OfBlock(stack, size_bytes, 1); }
  Holding Ended() const { return Holding::OfBlock(stack, size_bytes, -1); }
};

class HoldingListener {
 public:
  virtual ~HoldingListener() = default;
  virtual void Add(Series series, const Holding& change) = 0;
};

// Each series of a process, divided among the stacks that hold it.
class Holdings final : public HoldingListener {
 public:
  void Add(Series series, const Holding& change) override {
    OneSeries& one = GrownTo(series, series_);
    Holding& holding = change.stack == kNoStack ? one.stackless : one.by_stack[change.stack];
    holding = {change.stack, holding.bytes + change.bytes, holding.count + change.count};
    if (change.stack != kNoStack && holding.bytes == 0) one.by_stack.erase(change.stack);
  }

  // The stacks that hold some of the series, in no order.
  std::vector<Holding> Of(Series series) const {
    std::vector<Holding> all;
    if (series >= series_.size()) return all;
    if (series_[series].stackless.bytes != 0) all.push_back(series_[series].stackless);
    for (const auto& [stack, holding] : series_[series].by_stack) all.push_back(holding);
    return all;
  }

 private:
  struct OneSeries {
    // Kept out of the hash map, since nearly all events are of blocks without a stack.
    Holding stackless;
    HashMap<StackId, Holding> by_stack;
  };

  std::vector<OneSeries> series_;
};

}  // namespace truepeak

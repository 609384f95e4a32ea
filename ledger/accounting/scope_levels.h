#pragma once

#include <optional>
#include <vector>

#include "ledger/model/holdings.h"
#include "ledger/model/memory_listener.h"

namespace truepeak {

// Divides each series among the scopes. A block stays with the scope that allocated it, and counts
// for those around that one too. The rest is kNoScope's, and in the heap also kSmallBlocksScope's.
class ScopeLevels {
 public:
  explicit ScopeLevels(std::vector<MemoryListener*> listeners) : listeners_(std::move(listeners)) {}

  void Define(ScopeId scope, ScopeId parent);

  // Tells of a change before the series' level is settled.
  void Hold(Series series, const Holding& change) {
    if (change.stack != kNoStack) HoldWithStack(series, change);
  }

  // The series has this level now, so listeners hear of the scopes that have changed.
  void Settle(Series series, int64_t bytes) {
    if (series == kHostHeap && parents_.empty() && !shares_[kHostHeap].is_unsettled) [[likely]] {
      Share& small = shares_[kHostHeap].small;
      small.bytes = bytes - shares_[kHostHeap].with_stack_bytes;
      small.early_peak = std::max(small.early_peak, small.bytes);
    } else {
      SettleAll(series, bytes);
    }
  }

  // For a copy that goes its own way.
  void TellTo(std::vector<MemoryListener*> listeners) { listeners_ = std::move(listeners); }

 private:
  struct Share {
    int64_t bytes = 0;
    // From before the first scope, while listeners hear nothing.
    int64_t early_peak = 0;
    std::optional<int64_t> told;
  };
  struct Shares {
    // By scope.
    std::vector<int64_t> bytes;
    std::vector<ScopeId> changed;
    int64_t in_scopes_bytes = 0;
    int64_t with_stack_bytes = 0;
    bool is_unsettled = false;
    Share none;
    Share small;
  };

  Shares& SharesOf(Series series);
  void HoldWithStack(Series series, const Holding& change);
  void SettleAll(Series series, int64_t bytes);
  void Update(ScopeId scope, Series series, Share& share, int64_t bytes);
  void Tell(ScopeId scope, Series series, int64_t bytes);

  std::vector<MemoryListener*> listeners_;
  // By scope; empty until there is one.
  std::vector<ScopeId> parents_;
  // By series.
  std::vector<Shares> shares_{kHostSeriesCount};
};

}  // namespace truepeak

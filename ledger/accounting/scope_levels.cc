#include "ledger/accounting/scope_levels.h"

#include <algorithm>
#include <utility>

namespace truepeak {

void ScopeLevels::Define(ScopeId scope, ScopeId parent) {
  if (scope > kLastScope || parent >= scope) return;
  const bool is_first = parents_.empty();
  parents_.resize(kLastScope + 1);
  parents_[scope] = parent;
  if (!is_first) return;
  for (Series series = 0; series < shares_.size(); ++series) {
    for (const ScopeId rest : {kNoScope, kSmallBlocksScope}) {
      Share& share = rest == kNoScope ? shares_[series].none : shares_[series].small;
      if (share.early_peak == 0) continue;
      Tell(rest, series, share.early_peak);
      Update(rest, series, share, share.bytes);
    }
  }
}

void ScopeLevels::HoldWithStack(Series series, const Holding& change) {
  if (!HasTrait(series, kHasScopes)) return;
  Shares& shares = GrownTo(series, shares_);
  shares.is_unsettled = true;
  shares.with_stack_bytes += change.bytes;
  ScopeId scope = ScopeOf(change.stack);
  if (scope == kNoScope || scope >= parents_.size()) return;
  shares.in_scopes_bytes += change.bytes;
  if (scope >= shares.bytes.size()) shares.bytes.resize(scope + 1);
  for (; scope != kNoScope; scope = parents_[scope]) {
    shares.bytes[scope] += change.bytes;
    if (std::ranges::count(shares.changed, scope) == 0) shares.changed.push_back(scope);
  }
}

void ScopeLevels::SettleAll(Series series, int64_t bytes) {
  if (!HasTrait(series, kHasScopes)) return;
  Shares& shares = GrownTo(series, shares_);
  shares.is_unsettled = false;
  for (const ScopeId scope : shares.changed) Tell(scope, series, shares.bytes[scope]);
  shares.changed.clear();
  if (series == kHostHeap) {
    Update(kSmallBlocksScope, series, shares.small, bytes - shares.with_stack_bytes);
    bytes = shares.with_stack_bytes;
  }
  Update(kNoScope, series, shares.none, bytes - shares.in_scopes_bytes);
}

void ScopeLevels::Update(ScopeId scope, Series series, Share& share, int64_t bytes) {
  share.bytes = bytes;
  if (parents_.empty()) {
    share.early_peak = std::max(share.early_peak, bytes);
  } else if (std::exchange(share.told, bytes) != bytes) {
    Tell(scope, series, bytes);
  }
}

void ScopeLevels::Tell(ScopeId scope, Series series, int64_t bytes) {
  for (MemoryListener* listener : listeners_) listener->OnScopeLevel(scope, series, bytes);
}

}  // namespace truepeak

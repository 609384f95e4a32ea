#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "interpose/accounting/intervals.h"
#include "ledger/device/slab_lookback.h"
#include "ledger/model/memory_listener.h"

namespace truepeak::accounting {

// Turns a ledger's changes into the figures of steps and measurements. The latest 1,024 changes or
// more wait in a SlabLookback, and are applied to a copy of the settled figures for each answer.
class Journal : public MemoryListener, public VerdictListener {
 public:
  void OnLevel(Series series, int64_t bytes) override;
  void OnDependentChange(SlabClassifier::BlockId block, Series series, const Holding& change,
                         bool counts) override;
  void OnRevision(SlabClassifier::BlockId block, Series series, const Holding& correction) override;

  // Like the methods of Intervals, but queued in order with the changes of levels.
  void Open(IntervalId id) { Add({{id, &Intervals::Open}}); }
  void Close(IntervalId id) { Add({{id, &Intervals::Close}}); }
  void Drop(IntervalId id) { Add({{id, &Intervals::Drop}}); }
  std::optional<Interval> Find(IntervalId id) const;

 private:
  // An `action` on the interval whose id is `value`, or else a change by `value` bytes.
  struct Change {
    int64_t value = 0;
    void (Intervals::*action)(IntervalId) = nullptr;
  };
  using Entry = SlabLookback<Change>::Entry;

  static void Apply(const Entry& entry, Intervals& intervals);
  void Add(const Entry& entry);

  Intervals settled_;
  SlabLookback<Change> latest_;
  // Each series' level after its latest change. Empty for a series that has not changed yet.
  std::vector<std::optional<int64_t>> levels_;
};

}  // namespace truepeak::accounting

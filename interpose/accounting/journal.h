#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "interpose/accounting/intervals.h"
#include "ledger/device/slab_classifier.h"
#include "ledger/model/memory_listener.h"

namespace truepeak::live {

// SlabClassifier without a second replay. The latest changes are kept as a list, where a slab can
// still turn out to be one; older ones are settled into the spans' figures. A pool cuts its first
// tensor in the call that takes the slab, so that is nearly always soon enough.
class Journal : public MemoryListener, public VerdictListener {
 public:
  void OnLevel(Series series, int64_t bytes) override;
  void OnDependentChange(SlabClassifier::BlockId block, Series series, const Holding& change,
                         bool counts) override;
  void OnRevision(SlabClassifier::BlockId block, Series series, const Holding& correction) override;

  // As in Intervals.
  void Open(IntervalId id) { Add({.action = &Intervals::Open, .value = id}); }
  void Close(IntervalId id) { Add({.action = &Intervals::Close, .value = id}); }
  void Drop(IntervalId id) { Add({.action = &Intervals::Drop, .value = id}); }
  std::optional<Interval> Find(IntervalId id) const;

 private:
  static constexpr SlabClassifier::BlockId kNoBlock = UINT64_MAX;

  // An action on the span `value`, or else a change of a series by `value`.
  struct Entry {
    void (Intervals::*action)(IntervalId) = nullptr;
    int64_t value = 0;
    Series series = 0;
    SlabClassifier::BlockId block = kNoBlock;
    bool counts = true;

    void ApplyTo(Intervals& spans) const;
  };

  void Add(const Entry& entry);
  std::optional<int64_t>& LevelOf(Series series);

  Intervals settled_;
  // Blocks with lower ids began before the first of `entries_`.
  SlabClassifier::BlockId first_open_verdict_ = 0;
  std::vector<Entry> entries_;
  // After the last entry.
  std::vector<std::optional<int64_t>> levels_;
};

}  // namespace truepeak::live

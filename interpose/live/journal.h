#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "interpose/live/spans.h"
#include "ledger/hindsight.h"
#include "ledger/memory_listener.h"

namespace truepeak::live {

// Hindsight without a second replay. The latest changes are kept as a list, where a slab can still
// turn out to be one; older ones are settled into the spans' figures. A pool cuts its first tensor
// in the call that takes the slab, so that is nearly always soon enough.
class Journal : public MemoryListener, public VerdictListener {
 public:
  void OnLevel(Series series, int64_t bytes) override;
  void OnDependentChange(Hindsight::BlockId block, Series series, const Holding& change,
                         bool counts) override;
  void OnRevision(Hindsight::BlockId block, Series series, const Holding& correction) override;

  // As in Spans.
  void Open(SpanId id) { Add({.action = &Spans::Open, .value = id}); }
  void Close(SpanId id) { Add({.action = &Spans::Close, .value = id}); }
  void Drop(SpanId id) { Add({.action = &Spans::Drop, .value = id}); }
  std::optional<Span> Find(SpanId id) const;

 private:
  static constexpr Hindsight::BlockId kNoBlock = UINT64_MAX;

  // An action on the span `value`, or else a change of a series by `value`.
  struct Entry {
    void (Spans::*action)(SpanId) = nullptr;
    int64_t value = 0;
    Series series = 0;
    Hindsight::BlockId block = kNoBlock;
    bool counts = true;

    void ApplyTo(Spans& spans) const;
  };

  void Add(const Entry& entry);
  std::optional<int64_t>& LevelOf(Series series);

  Spans settled_;
  // Blocks with lower ids began before the first of `entries_`.
  Hindsight::BlockId first_open_verdict_ = 0;
  std::vector<Entry> entries_;
  // After the last entry.
  std::vector<std::optional<int64_t>> levels_;
};

}  // namespace truepeak::live

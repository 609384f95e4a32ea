#include "interpose/accounting/journal.h"

namespace truepeak::accounting {

void Journal::OnLevel(Series series, int64_t bytes) {
  if (IsSampled(series)) return;
  std::optional<int64_t>& level = GrownTo(series, levels_);
  if (level == bytes) return;
  Add({.change = {bytes - level.value_or(0)}, .series = series});
  level = bytes;
}

void Journal::OnDependentChange(SlabClassifier::BlockId block, Series series, const Holding& change,
                                bool counts) {
  Add({{change.bytes}, block, series, counts});
  std::optional<int64_t>& level = GrownTo(series, levels_);
  level = level.value_or(0) + (counts ? change.bytes : 0);
}

void Journal::OnRevision(SlabClassifier::BlockId block, Series series, const Holding& revision) {
  int64_t correction = revision.bytes;
  std::optional<int64_t>& level = GrownTo(series, levels_);
  level = level.value_or(0) + correction;
  latest_.Revise(block, series, [&](const Entry& entry) {
    correction -= entry.counts ? entry.change.value : -entry.change.value;
  });
  if (!latest_.HasAllOf(block)) settled_.Correct(series, correction);
}

std::optional<Interval> Journal::Find(IntervalId id) const {
  Intervals intervals = settled_;
  for (const Entry& entry : latest_.entries()) Apply(entry, intervals);
  const Interval* interval = intervals.Find(id);
  return interval != nullptr ? std::optional(*interval) : std::nullopt;
}

void Journal::Apply(const Entry& entry, Intervals& intervals) {
  const auto [value, action] = entry.change;
  action != nullptr ? (intervals.*action)(value)
                    : intervals.Change(entry.series, entry.counts ? value : 0);
}

void Journal::Add(const Entry& entry) {
  constexpr size_t kEntriesKept = 1024;
  if (latest_.entries().size() == 2 * kEntriesKept) {
    latest_.Settle(kEntriesKept, [&](const Entry& old) { Apply(old, settled_); });
  }
  latest_.Add(entry);
}

}  // namespace truepeak::accounting

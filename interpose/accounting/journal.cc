#include "interpose/accounting/journal.h"

#include <algorithm>
#include <span>

namespace truepeak::live {

void Journal::OnLevel(Series series, int64_t bytes) {
  if (IsSampled(series)) return;
  std::optional<int64_t>& level = LevelOf(series);
  if (level == bytes) return;
  Add({.value = bytes - level.value_or(0), .series = series});
  level = bytes;
}

void Journal::OnDependentChange(SlabClassifier::BlockId block, Series series, const Holding& change,
                                bool counts) {
  Add({.value = change.bytes, .series = series, .block = block, .counts = counts});
  std::optional<int64_t>& level = LevelOf(series);
  level = level.value_or(0) + (counts ? change.bytes : 0);
}

void Journal::OnRevision(SlabClassifier::BlockId block, Series series, const Holding& revision) {
  int64_t correction = revision.bytes;
  std::optional<int64_t>& level = LevelOf(series);
  level = level.value_or(0) + correction;
  for (Entry& entry : entries_) {
    if (entry.block != block || entry.series != series) continue;
    entry.counts = !entry.counts;
    correction -= entry.counts ? entry.value : -entry.value;
  }
  if (block < first_open_verdict_) settled_.Correct(series, correction);
}

std::optional<Interval> Journal::Find(IntervalId id) const {
  Intervals spans = settled_;
  for (const Entry& entry : entries_) entry.ApplyTo(spans);
  const Interval* span = spans.Find(id);
  return span != nullptr ? std::optional(*span) : std::nullopt;
}

void Journal::Entry::ApplyTo(Intervals& spans) const {
  action != nullptr ? (spans.*action)(value) : spans.Change(series, counts ? value : 0);
}

void Journal::Add(const Entry& entry) {
  constexpr size_t kEntriesKept = 1024;
  if (entries_.size() == 2 * kEntriesKept) {
    for (const Entry& old : std::span(entries_).first(kEntriesKept)) {
      old.ApplyTo(settled_);
      if (old.block != kNoBlock) first_open_verdict_ = std::max(first_open_verdict_, old.block + 1);
    }
    entries_.erase(entries_.begin(), entries_.begin() + kEntriesKept);
  }
  entries_.push_back(entry);
}

std::optional<int64_t>& Journal::LevelOf(Series series) {
  if (series >= levels_.size()) levels_.resize(series + 1);
  return levels_[series];
}

}  // namespace truepeak::live

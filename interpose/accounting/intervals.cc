#include "interpose/accounting/intervals.h"

#include <algorithm>

namespace truepeak::accounting {
namespace {

// Before its first change a series is 0.
IntervalFigures& FiguresIn(Interval& interval, Series series) {
  std::optional<IntervalFigures>& figures = GrownTo(series, interval);
  return figures ? *figures : figures.emplace(IntervalFigures{});
}

}  // namespace

void Intervals::Change(Series series, int64_t change) {
  Figures& figures = FiguresIn(recent_, series);
  figures.end += change;
  figures.peak = std::max(figures.peak, figures.end);
}

void Intervals::Open(IntervalId id) {
  CatchUp();
  intervals_[id].figures = recent_;
}

void Intervals::Close(IntervalId id) {
  CatchUp();
  if (const auto interval = intervals_.find(id); interval != intervals_.end())
    interval->second.is_open = false;
}

void Intervals::Drop(IntervalId id) { intervals_.erase(id); }

void Intervals::Correct(Series series, int64_t change) {
  Change(series, change);
  CatchUp();
  for (auto& [id, interval] : intervals_) {
    if (series < interval.figures.size() && interval.figures[series]) {
      interval.figures[series]->is_approximate = true;
    }
  }
}

const Interval* Intervals::Find(IntervalId id) {
  CatchUp();
  const auto interval = intervals_.find(id);
  return interval != intervals_.end() ? &interval->second.figures : nullptr;
}

void Intervals::CatchUp() {
  for (Series series = 0; series < recent_.size(); ++series) {
    if (!recent_[series]) continue;
    Figures& recent = *recent_[series];
    for (auto& [id, interval] : intervals_) {
      if (!interval.is_open) continue;
      Figures& figures = FiguresIn(interval.figures, series);
      figures.peak = std::max(figures.peak, recent.peak);
      figures.end = recent.end;
    }
    recent.start = recent.peak = recent.end;
  }
}

}  // namespace truepeak::accounting

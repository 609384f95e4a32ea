#include "interpose/accounting/intervals.h"

#include <algorithm>

namespace truepeak::live {
namespace {

// Before its first change a series is 0.
IntervalFigures& FiguresIn(Interval& span, Series series) {
  if (series >= span.size()) span.resize(series + 1);
  return span[series] ? *span[series] : span[series].emplace(IntervalFigures{});
}

}  // namespace

void Intervals::Change(Series series, int64_t change) {
  Figures& figures = FiguresIn(recent_, series);
  figures.end += change;
  figures.peak = std::max(figures.peak, figures.end);
}

void Intervals::Open(IntervalId id) {
  CatchUp();
  spans_[id].figures = recent_;
}

void Intervals::Close(IntervalId id) {
  CatchUp();
  if (const auto span = spans_.find(id); span != spans_.end()) span->second.is_open = false;
}

void Intervals::Drop(IntervalId id) { spans_.erase(id); }

void Intervals::Correct(Series series, int64_t change) {
  Change(series, change);
  CatchUp();
  for (auto& [id, span] : spans_) {
    if (series < span.figures.size() && span.figures[series]) {
      span.figures[series]->is_blurred = true;
    }
  }
}

const Interval* Intervals::Find(IntervalId id) {
  CatchUp();
  const auto span = spans_.find(id);
  return span != spans_.end() ? &span->second.figures : nullptr;
}

void Intervals::CatchUp() {
  for (Series series = 0; series < recent_.size(); ++series) {
    if (!recent_[series]) continue;
    Figures& recent = *recent_[series];
    for (auto& [id, span] : spans_) {
      if (!span.is_open) continue;
      Figures& figures = FiguresIn(span.figures, series);
      figures.peak = std::max(figures.peak, recent.peak);
      figures.end = recent.end;
    }
    recent.start = recent.peak = recent.end;
  }
}

}  // namespace truepeak::live

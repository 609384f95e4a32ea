#include "analysis/step_peaks.h"

#include <algorithm>
#include <utility>

namespace truepeak {
namespace {

void Extend(std::optional<Window>& earlier, Window later) {
  if (earlier) {
    later.start_ns = earlier->start_ns;
    for (Series series = 0; series < later.figures.size(); ++series) {
      if (!later.figures[series] || !earlier->Knows(series)) continue;
      Figures& figures = *later.figures[series];
      figures.start = earlier->Of(series).start;
      if (series >= earlier->figures.size() || figures.peak > earlier->Of(series).peak) continue;
      figures.peak = earlier->Of(series).peak;
      later.peak_events[series] = earlier->peak_events[series];
    }
  }
  earlier = std::move(later);
}

}  // namespace

void StepPeaks::OnLevel(Series series, int64_t bytes) {
  if (series >= peaks_.size()) {
    peaks_.resize(series + 1, INT64_MIN);
    current_.figures.resize(series + 1);
    current_.peak_events.resize(series + 1, timeline_.event_count);
  }
  std::optional<Figures>& figures = current_.figures[series];
  if (!figures) figures = IsSampled(series) ? Figures{bytes, bytes, bytes} : Figures{};
  if (series == refused_series_ && bytes - figures->end >= refused_bytes_) NoteRetry();
  figures->end = bytes;
  if (bytes > figures->peak) current_.peak_events[series] = timeline_.event_count;
  figures->peak = std::max(figures->peak, bytes);
  peaks_[series] = std::max(peaks_[series], bytes);
}

void StepPeaks::OnFailure(Series series, uint64_t size_bytes) {
  constexpr size_t kFailuresKept = 1000;
  timeline_.failures.push_back({series, size_bytes, now_ns_, "", 0, timeline_.event_count, stack_});
  if (++timeline_.failure_count > kFailuresKept) timeline_.failures.pop_front();
  if (timeline_.failures.back().is_of_a_pool()) return;
  refused_series_ = series;
  // Pools ask the driver for less when it refuses, and the heap grows a little all the time.
  refused_bytes_ = series == kHostHeap ? std::min<uint64_t>(size_bytes, INT64_MAX) : 1;
}

void StepPeaks::NoteRetry() {
  for (auto it = timeline_.failures.rbegin(); it != timeline_.failures.rend() && !it->retried;
       ++it) {
    it->retried = it->series == refused_series_;
  }
  refused_series_.reset();
}

void StepPeaks::Begin(uint64_t time_ns, const trace::StepBegin& begin) {
  if (auto cut = markers_.Begin(begin)) EndStretch(time_ns, std::move(*cut));
}

void StepPeaks::End(uint64_t time_ns, const trace::StepEnd& end) {
  if (auto cut = markers_.End(end)) EndStretch(time_ns, std::move(*cut));
}

Timeline StepPeaks::Finish(uint64_t time_ns, bool normal) {
  EndStretch(time_ns, markers_.Finish(normal));
  if (gap_) timeline_.outside[timeline_.steps.empty() ? kStartup : kShutdown] = std::move(gap_);
  return std::move(timeline_);
}

std::map<Series, int64_t> StepPeaks::Peaks() const {
  std::map<Series, int64_t> measured;
  for (Series series = 0; series < peaks_.size(); ++series) {
    if (current_.figures[series]) measured[series] = peaks_[series];
  }
  return measured;
}

Window StepPeaks::Cut(uint64_t time_ns) {
  current_.end_ns = std::max(time_ns, current_.start_ns);
  current_.end_event = timeline_.event_count;
  Window finished = current_;
  std::ranges::fill(current_.peak_events, current_.end_event);
  current_.start_ns = current_.end_ns;
  for (std::optional<Figures>& figures : current_.figures) {
    if (figures) figures->start = figures->peak = figures->end;
  }
  earlier_failures_ = timeline_.failure_count;
  return finished;
}

void StepPeaks::EndStretch(uint64_t end_ns, StepMarkers::Cut cut) {
  if (!cut.step) return Extend(gap_, Cut(end_ns));
  if (gap_) {
    Extend(timeline_.outside[timeline_.steps.empty() ? kStartup : kBetween],
           *std::exchange(gap_, std::nullopt));
  }
  std::deque<FailedAllocation>& failures = timeline_.failures;
  const size_t own_failures =
      std::min(timeline_.failure_count - earlier_failures_, failures.size());
  const Step& step = timeline_.steps.emplace_back(Step{Cut(end_ns), std::move(*cut.step)});
  for (size_t i = failures.size() - own_failures; i < failures.size(); ++i) {
    failures[i].phase = step.phase;
    failures[i].index = step.index;
  }
}

}  // namespace truepeak

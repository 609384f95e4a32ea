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

int Rank(trace::StepSource source) {
  constexpr trace::StepSource kRising[] = {trace::STEP_SOURCE_UNSPECIFIED, trace::OPTIMIZER,
                                           trace::TRAINER, trace::NVTX, trace::EXPLICIT};
  return std::ranges::find(kRising, source) - std::begin(kRising);
}

// Steps may not pass for the time outside them.
std::string PhaseName(const std::string& given) {
  return std::ranges::count(kOutsideNames, given) != 0 ? given + "-step" : given;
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
  if (Rank(begin.source()) < Rank(highest_source_)) return;
  // A step that a higher source interrupts was never whole.
  if (open_ && open_->source() == begin.source() && !begin.restart()) {
    CommitStep(time_ns, /*partial=*/false);
  } else {
    Extend(gap_, Cut(time_ns));
  }
  highest_source_ = begin.source();
  open_ = begin;
}

void StepPeaks::End(uint64_t time_ns, const trace::StepEnd& end) {
  if (!open_ || open_->source() != end.source()) return;
  if (end.asynchronous()) open_->set_asynchronous(true);
  if (end.cancel()) {
    Extend(gap_, Cut(time_ns));
    open_.reset();
  } else {
    CommitStep(time_ns, /*partial=*/end.cut_short());
  }
}

Timeline StepPeaks::Finish(uint64_t time_ns, bool normal) {
  if (open_ && !(open_->provisional() && normal)) {
    CommitStep(time_ns, /*partial=*/true);
  } else {
    Extend(gap_, Cut(time_ns));
    timeline_.outside[timeline_.steps.empty() ? kStartup : kShutdown] = std::move(gap_);
  }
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

void StepPeaks::CommitStep(uint64_t end_ns, bool partial) {
  if (gap_) {
    Extend(timeline_.outside[timeline_.steps.empty() ? kStartup : kBetween],
           *std::exchange(gap_, std::nullopt));
  }
  std::deque<FailedAllocation>& failures = timeline_.failures;
  const size_t own_failures =
      std::min(timeline_.failure_count - earlier_failures_, failures.size());
  Step& step = timeline_.steps.emplace_back();
  static_cast<Window&>(step) = Cut(end_ns);
  step.phase = PhaseName(open_->phase());
  step.index = steps_in_phase_[step.phase]++;
  if (open_->has_epoch()) step.epoch = open_->epoch();
  step.source = open_->source();
  step.partial = partial;
  step.asynchronous = open_->asynchronous();
  for (size_t i = failures.size() - own_failures; i < failures.size(); ++i) {
    failures[i].phase = step.phase;
    failures[i].index = step.index;
  }
  open_.reset();
}

}  // namespace truepeak

#include "analysis/step_peaks.h"

#include <algorithm>
#include <utility>

namespace truepeak {
namespace {

void Extend(std::optional<Window>& earlier, Window later) {
  if (earlier) {
    later.start_ns = earlier->start_ns;
    for (Series series = 0; series < later.figures.size(); ++series) {
      later.figures[series].start = earlier->Of(series).start;
      later.figures[series].peak = std::max(later.figures[series].peak, earlier->Of(series).peak);
    }
  }
  earlier = std::move(later);
}

// Steps may not pass for the time outside them.
std::string PhaseName(const std::string& given) {
  return std::ranges::count(kOutsideNames, given) != 0 ? given + "-step" : given;
}

}  // namespace

void StepPeaks::OnLevel(Series series, int64_t bytes) {
  if (series >= peaks_.size()) {
    peaks_.resize(series + 1, -1);
    current_.figures.resize(series + 1);
  }
  Figures& figures = current_.figures[series];
  // RSS was not 0 before its first sample, only unknown.
  if (series == kHostResident && peaks_[series] < 0) figures.start = bytes;
  figures.end = bytes;
  figures.peak = std::max(figures.peak, bytes);
  peaks_[series] = std::max(peaks_[series], bytes);
}

void StepPeaks::Begin(uint64_t time_ns, const trace::StepBegin& begin) {
  if (begin.source() < highest_source_) return;
  // A step that a higher source interrupts was never whole.
  if (open_ && open_->source() == begin.source() && !begin.restart()) {
    CommitStep(Cut(time_ns), /*partial=*/false);
  } else {
    Extend(gap_, Cut(time_ns));
  }
  highest_source_ = begin.source();
  open_ = begin;
}

void StepPeaks::End(uint64_t time_ns, const trace::StepEnd& end) {
  if (!open_ || open_->source() != end.source()) return;
  if (end.asynchronous()) open_->set_asynchronous(true);
  CommitStep(Cut(time_ns), /*partial=*/false);
}

Timeline StepPeaks::Finish(uint64_t time_ns, bool normal) {
  if (open_ && !(open_->provisional() && normal)) {
    CommitStep(Cut(time_ns), /*partial=*/true);
  } else {
    Extend(gap_, Cut(time_ns));
    timeline_.outside[timeline_.steps.empty() ? kStartup : kShutdown] = std::move(gap_);
  }
  return std::move(timeline_);
}

std::map<Series, int64_t> StepPeaks::Peaks() const {
  std::map<Series, int64_t> measured;
  for (Series series = 0; series < peaks_.size(); ++series) {
    if (peaks_[series] >= 0) measured[series] = peaks_[series];
  }
  return measured;
}

Window StepPeaks::Cut(uint64_t time_ns) {
  current_.end_ns = std::max(time_ns, current_.start_ns);
  Window finished = current_;
  current_.start_ns = current_.end_ns;
  for (Figures& figures : current_.figures) figures.start = figures.peak = figures.end;
  return finished;
}

void StepPeaks::CommitStep(Window window, bool partial) {
  if (gap_) {
    Extend(timeline_.outside[timeline_.steps.empty() ? kStartup : kBetween],
           *std::exchange(gap_, std::nullopt));
  }
  Step& step = timeline_.steps.emplace_back();
  static_cast<Window&>(step) = std::move(window);
  step.phase = PhaseName(open_->phase());
  step.index = steps_in_phase_[step.phase]++;
  if (open_->has_epoch()) step.epoch = open_->epoch();
  step.source = open_->source();
  step.partial = partial;
  step.asynchronous = open_->asynchronous();
  open_.reset();
}

}  // namespace truepeak

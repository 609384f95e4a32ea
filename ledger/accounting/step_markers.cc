#include "ledger/accounting/step_markers.h"

#include <algorithm>
#include <utility>

namespace truepeak {
namespace {

int PriorityOf(trace::StepSource source) {
  constexpr trace::StepSource kRising[] = {trace::STEP_SOURCE_UNSPECIFIED,
                                           trace::OPTIMIZER,
                                           trace::TRAINER,
                                           trace::NVTX,
                                           trace::CLOCK,
                                           trace::EXPLICIT};
  return std::ranges::find(kRising, source) - std::begin(kRising);
}

// Renames a phase that is called "startup", say, so that it is not taken for time outside steps.
std::string PhaseName(std::string_view given) {
  std::string name(given);
  if (std::ranges::count(kOutsideNames, given) != 0) name += "-step";
  return name;
}

}  // namespace

std::string_view SourceName(trace::StepSource source) {
  if (source == trace::OPTIMIZER) return "optimizer";
  if (source == trace::NVTX) return "nvtx";
  if (source == trace::CLOCK) return "clock";
  return source == trace::TRAINER ? "trainer" : "explicit";
}

std::optional<StepMarkers::Cut> StepMarkers::BeginOne(const trace::StepBegin& begin) {
  if (PriorityOf(begin.source()) < PriorityOf(highest_source_)) return std::nullopt;
  // A step that a source of higher priority interrupts was never whole, and is discarded.
  const bool ends_a_step = open_ && open_->source == begin.source() && !begin.restart();
  Cut cut = ends_a_step ? Commit(/*partial=*/false) : Cut{};
  highest_source_ = begin.source();
  open_is_provisional_ = begin.provisional();
  open_.emplace(StepFacts{.phase = PhaseName(begin.phase()),
                          .epoch = begin.has_epoch() ? std::optional(begin.epoch()) : std::nullopt,
                          .source = begin.source(),
                          .asynchronous = begin.asynchronous()});
  return cut;
}

std::optional<StepMarkers::Cut> StepMarkers::End(const trace::StepEnd& end) {
  if (!open_ || open_->source != end.source()) return std::nullopt;
  open_->asynchronous |= end.asynchronous();
  if (!end.cancel()) return Commit(/*partial=*/end.cut_short());
  open_.reset();
  return Cut{};
}

StepMarkers::Cut StepMarkers::Finish(bool normal) {
  return open_ && !(open_is_provisional_ && normal) ? Commit(/*partial=*/true) : Cut{};
}

StepMarkers::Cut StepMarkers::Commit(bool partial) {
  open_->index = steps_in_phase_[open_->phase]++;
  open_->partial = partial;
  return {std::exchange(open_, std::nullopt)};
}

}  // namespace truepeak

#include "interpose/accounting/live_ledger.h"

#include <algorithm>
#include <utility>

#include "interpose/recorder/recorder.h"

namespace truepeak::accounting {

LiveLedger::LiveLedger(bool forked)
    : summary_(&ledger_),
      ledger_(/*trace_id=*/0, forked, {&journal_, &summary_}, SlabClassifier()) {
  ledger_.levels().KeepHoldingsIn(summary_);
  ledger_.levels().TellVerdictsTo(journal_);
  ledger_.levels().TellVerdictsTo(summary_);
  ledger_.levels().TellVerdictsTo(role_peaks_);
  ledger_.Begin();
}

void LiveLedger::Apply(const PostedEvent& posted) {
  summary_.OnEvent(posted.ticks, posted.stack);
  if (CarriesSmallBlocks(posted.kind)) FollowSmallBlocks(posted);
  const trace::Event event{trace::Event::KindCase{posted.kind}, MessageView(posted.message)};
  switch (posted.kind) {
    case kBeginMeasurement:
      return journal_.Open(event.view.Number<kMeasurementIdField>());
    case kEndMeasurement:
      return journal_.Drop(event.view.Number<kMeasurementIdField>());
    case kUnmapRefused:
      return MarkApproximate(kKernel);
    case kLargeBlocks:
      SwapSamples(event.view);
      return SwapLargeBlocks(event.view);
    case kSampledBlocks:
      return SwapSamples(event.view);
    case field::Event::kStepBegin:
    case field::Event::kStepEnd:
      ledger_.Apply(posted.stream, event, posted.stack);
      return ApplyMarker(posted, event);
    case field::Event::kNotice:
      notice_codes_.emplace(event.notice().code());
      return;
    case field::Event::kScope:
      return summary_.Define(event.scope().id(), event.scope().parent());
    default:
      ledger_.Apply(posted.stream, event, posted.stack);
      summary_.PassIfNeeded(event, posted.message);
  }
}

void LiveLedger::BeginSummary(uint32_t cause, uint64_t ticks) {
  summary_.Begin(cause, ticks, ledger_.devices().Warnings());
}

void LiveLedger::PublishSummary(ScratchStack& scratch) {
  if (!summary_.has_begun()) return;
  for (const Warning& warning : ledger_.devices().Warnings())
    summary_.Warn(warning.code, warning.message);
  if (is_out_of_order_[kKernel]) {
    summary_.Warn(
        "mapping_order",
        "host.mapped and host.shared are estimates: a call to munmap failed, or one to "
        "mremap took too long for the summary to wait. A full recording has them exactly");
  }
  if (is_out_of_order_[kCudaDriver]) {
    summary_.Warn("cuda_order",
                  "the CUDA series are estimates: a call that frees device memory took too long "
                  "for the summary to wait. A full recording has them exactly");
  }
  summary_.Publish(scratch);
}

std::optional<std::vector<SeriesFigures>> LiveLedger::FiguresOf(IntervalId id) const {
  const std::optional<Interval> interval = journal_.Find(id);
  if (!interval) return std::nullopt;
  std::set<std::string> codes = notice_codes_;
  for (const Warning& warning : ledger_.devices().Warnings()) codes.insert(warning.code);

  std::vector<SeriesFigures> measured;
  for (Series series = 0; series < interval->size(); ++series) {
    const std::optional<IntervalFigures>& figures = (*interval)[series];
    if (!figures || (series == kHostHeap && !heap::HasAllBlocks())) continue;
    // Only `truepeak run` knows what the process shares with others.
    if (series == kHostRam) continue;
    const bool is_exact = series != kHostHeap && !IsOutOfOrder(series) && !figures->is_approximate;
    std::optional<Accuracy> accuracy = is_exact ? Accuracy::kExact : Accuracy::kApproximate;
    for (const std::string& code : codes) {
      const std::optional<Accuracy> best = AccuracyDespite(code, series, figures->peak);
      accuracy = accuracy && best ? std::max(accuracy, best) : std::nullopt;
    }
    if (accuracy) measured.push_back({series, *figures, *accuracy});
  }
  return measured;
}

bool LiveLedger::IsOutOfOrder(Series series) const {
  if (series == kHostTensors) return false;
  return is_out_of_order_[series == kHostMapped || series == kHostShared ? kKernel : kCudaDriver];
}

// Samples are frequent, and a change of level costs more than a change of holders. So a sample
// moves the level only when that is far enough behind for a peak to get the wrong lines.
void LiveLedger::FollowSmallBlocks(const PostedEvent& posted) {
  constexpr int64_t kMostLagBytes = 4 * kLargeBlockBytes;
  unapplied_peak_bytes_ = std::max(unapplied_peak_bytes_, posted.heap.peak_bytes);
  if (posted.kind == kSampledBlocks &&
      unapplied_peak_bytes_ < small_blocks_bytes_ + kMostLagBytes &&
      posted.heap.end_bytes > small_blocks_bytes_ - kMostLagBytes) {
    return;
  }
  SetSmallBlocks(std::exchange(unapplied_peak_bytes_, 0));
  SetSmallBlocks(posted.heap.end_bytes);
}

void LiveLedger::SetSmallBlocks(int64_t bytes) {
  const int64_t change = bytes - std::exchange(small_blocks_bytes_, bytes);
  if (change != 0) ledger_.levels().Change(kHostHeap, Holding{kNoStack, change, 0});
}

void LiveLedger::SwapSamples(const MessageView& blocks) {
  const auto hold_sample = [this](StackId stack, int sign) {
    if (stack != kNoStack) ledger_.levels().Hold(kHostHeap, Holding::OfSample(stack, 0, sign));
  };
  hold_sample(blocks.Number<kEndedSampleField>(), -1);
  hold_sample(blocks.Number<kBegunSampleField>(), 1);
}

void LiveLedger::SwapLargeBlocks(const MessageView& blocks) {
  const HostBlock ended{static_cast<int64_t>(blocks.Number<kEndedBytesField>()),
                        static_cast<StackId>(blocks.Number<kEndedStackField>())};
  const HostBlock begun{static_cast<int64_t>(blocks.Number<kBegunBytesField>()),
                        static_cast<StackId>(blocks.Number<kBegunStackField>())};
  ledger_.ReplaceHeapBlocks(begun, ended);
}

void LiveLedger::ApplyMarker(const PostedEvent& posted, const trace::Event& event) {
  bool has_cut = false;
  markers_.Apply(event, posted.time_ns, [&](uint64_t time_ns, StepMarkers::Cut cut) {
    has_cut = true;
    summary_.EndInterval(cut);
    EndInterval(time_ns, std::move(cut));
  });
  // A marker from before the summary began is already in its thread's stream.
  if (has_cut && recorder::IsInSummary(posted.ticks)) summary_.Pass(posted.kind, posted.message);
}

void LiveLedger::EndInterval(uint64_t time_ns, StepMarkers::Cut cut) {
  time_ns = std::max(time_ns, interval_start_ns_);
  role_peaks_.EndInterval(cut.step.has_value());
  if (cut.step) {
    if (last_step_) journal_.Drop(last_step_->interval);
    journal_.Close(open_interval_);
    last_step_.emplace(
        EndedStep{std::move(*cut.step), time_ns - interval_start_ns_, open_interval_});
  } else {
    journal_.Drop(open_interval_);
  }
  journal_.Open(--open_interval_);
  interval_start_ns_ = time_ns;
}

}  // namespace truepeak::accounting

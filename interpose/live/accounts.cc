#include "interpose/live/accounts.h"

#include <algorithm>
#include <utility>

#include "ledger/blind_spots.h"

namespace truepeak::live {

Accounts::Accounts(bool forked)
    : levels_({&journal_}), mappings_(0, levels_), devices_(levels_, Hindsight(), forked) {
  levels_.TellVerdictsTo(journal_);
  for (const Series series : {kHostHeap, kHostMapped, kHostShared}) levels_.Set(series, 0);
}

void Accounts::Apply(const PostedEvent& posted) {
  if (IsBoundary(posted.kind)) {
    levels_.Set(kHostHeap, posted.heap.peak_bytes);
    levels_.Set(kHostHeap, posted.heap.end_bytes);
  }
  const trace::Event event{trace::Event::KindCase{posted.kind}, MessageView(posted.message())};
  switch (posted.kind) {
    case kBeginMeasurement:
      return journal_.Open(event.view.Number<kMeasurementIdField>());
    case kEndMeasurement:
      return journal_.Drop(event.view.Number<kMeasurementIdField>());
    case kUnmapRefused:
      return Doubt(kKernel);
    case field::Event::kStepBegin:
      return EndStretch(posted.time_ns, markers_.Begin(event.step_begin()));
    case field::Event::kStepEnd:
      return EndStretch(posted.time_ns, markers_.End(event.step_end()));
    case field::Event::kNotice:
      notice_codes_.emplace(event.notice().code());
      return;
    default:
      if (!mappings_.Apply(posted.stream, event, kNoStack)) devices_.Apply(event, kNoStack);
  }
}

std::optional<std::vector<SeriesFigures>> Accounts::FiguresOf(SpanId id) const {
  const std::optional<Span> span = journal_.Find(id);
  if (!span) return std::nullopt;
  std::set<std::string> codes = notice_codes_;
  for (const Warning& warning : devices_.Warnings()) codes.insert(warning.code);

  std::vector<SeriesFigures> measured;
  for (Series series = 0; series < span->size(); ++series) {
    const std::optional<SpanFigures>& figures = (*span)[series];
    if (!figures || (series == kHostHeap && !heap::IsSound())) continue;
    const auto hides = [&](const std::string& code) { return Hides(code, series, figures->peak); };
    const auto blurs = [&](const std::string& code) { return Blurs(code, series); };
    if (std::ranges::any_of(codes, hides)) continue;
    const bool exact = series != kHostHeap && !IsInDoubt(series) && !figures->is_blurred &&
                       std::ranges::none_of(codes, blurs);
    measured.push_back({series, *figures, exact ? Accuracy::kExact : Accuracy::kApproximate});
  }
  return measured;
}

bool Accounts::IsInDoubt(Series series) const {
  if (series == kHostTensors) return false;
  return is_in_doubt_[series == kHostMapped || series == kHostShared ? kKernel : kCudaDriver];
}

void Accounts::EndStretch(uint64_t time_ns, std::optional<StepMarkers::Cut> cut) {
  if (!cut) return;
  time_ns = std::max(time_ns, stretch_start_ns_);
  if (cut->step) {
    if (last_step_) journal_.Drop(last_step_->span);
    journal_.Close(stretch_);
    last_step_.emplace(EndedStep{std::move(*cut->step), time_ns - stretch_start_ns_, stretch_});
  } else {
    journal_.Drop(stretch_);
  }
  journal_.Open(--stretch_);
  stretch_start_ns_ = time_ns;
}

}  // namespace truepeak::live

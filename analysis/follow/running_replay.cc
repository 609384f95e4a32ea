#include "analysis/follow/running_replay.h"

#include <algorithm>
#include <utility>

namespace truepeak {
namespace {

// This many events take about a twentieth of a second to replay.
constexpr uint64_t kEventsAtATime = 1 << 21;

uint64_t Before(uint64_t time_ns, uint64_t length_ns) {
  return time_ns - std::min(time_ns, length_ns);
}

bool MakesADeviceBlock(const trace::Event& event) {
  return event.has_cuda_allocate() || event.has_cuda_create() || event.has_graph_launch() ||
         event.pool_allocate().place() == trace::ON_DEVICE;
}

}  // namespace

RunningReplay::RunningReplay(const TraceScanner& scanner, const StepRetentionPolicy& retention,
                             uint64_t recent_from_ns)
    : scanner_(scanner),
      reader_(file_, EventReader::kStopAtTail),
      counted_{ProcessAggregator(file_, retention), {}},
      memory_(file_, counted_.listeners(), SlabClassifier([this](SlabClassifier::BlockId block) {
                return lookahead_ && lookahead_->IsSlab(block);
              })),
      recent_from_ns_(recent_from_ns) {}

RunningReplay::TraceState RunningReplay::StateOfTrace() const {
  return {scanner_.record_count(), scanner_.tail_version(), file_.size_bytes,
          file_.running_at_ns.has_value(), file_.warnings.size()};
}

bool RunningReplay::Advance() {
  if (const TraceState state = StateOfTrace(); std::exchange(known_state_, state) != state) {
    reader_.Resume();
    late_events_.OnResume();
    if (lookahead_) lookahead_->Resume();
    result_ = nullptr;
  }
  const uint64_t written_ns = Before(file_.running_at_ns.value_or(UINT64_MAX), kWritingLagNs);
  uint64_t known_ns = written_ns;
  const bool had_erred = has_erred();
  if (lookahead_ && !lookahead_->Advance(written_ns, kEventsAtATime)) {
    // Let the lookahead finish first, so that old events are replayed knowing all the slabs.
    if (!lookahead_has_caught_up_) return false;
    known_ns = lookahead_->latest_ns();
  }
  lookahead_has_caught_up_ = lookahead_.has_value();
  if (has_erred() != had_erred) result_ = nullptr;

  const uint64_t until_ns = Before(known_ns, kLookaheadNs);
  const bool has_caught_up = ReplayUntil(until_ns);
  reached_ns_ = std::max(reached_ns_, has_caught_up ? until_ns : reader_.latest_ns());
  if (!has_caught_up) return false;
  if (file_.running_at_ns && reader_.has_reached_summary()) {
    if (result_ == nullptr || !with_tail_) ReplayTail();
    reached_ns_ = *file_.running_at_ns;
  } else if (with_tail_) {
    with_tail_.reset();
    result_ = nullptr;
  }
  return known_ns == written_ns;
}

bool RunningReplay::ReplayUntil(uint64_t until_ns) {
  for (uint64_t left = kEventsAtATime; left > 0; --left) {
    const Event* event = next_event_ != nullptr ? next_event_ : reader_.Next(until_ns);
    if (event == nullptr) return true;
    if (event->detail != nullptr && !lookahead_ && MakesADeviceBlock(*event->detail)) {
      lookahead_.emplace(file_);
      next_event_ = event;
      return false;
    }
    next_event_ = nullptr;
    result_ = nullptr;
    late_events_.Note(*event);
    counted_.poll_peaks.SetCounting(event->time_ns >= recent_from_ns_);
    counted_.aggregator.Replay(*event, memory_);
  }
  return false;
}

void RunningReplay::ReplayTail() {
  // A rewritten tail covers the same time again, with only the highest and the last level of each
  // interval. A new spike may hide behind an earlier, higher one in its interval, so after a
  // rewrite the last kLongestIntervalNs count as recent again.
  constexpr uint64_t kLongestIntervalNs = 10'000'000'000;
  const bool has_only_grown =
      std::exchange(tail_version_, scanner_.tail_version()) == scanner_.tail_version();
  const uint64_t counts_from_ns = std::max(recent_from_ns_, has_only_grown ? tail_end_ns_ + 1 : 0);

  // A new MemoryReplay tells its listeners levels of 0, so `copy` is assigned again afterwards.
  Counted& copy = with_tail_.emplace(counted_);
  MemoryReplay memory(file_, copy.listeners(), SlabClassifier());
  copy = counted_;
  counted_.poll_peaks.Restart();
  EventReader reader(reader_);
  while (const Event* event = reader.Next()) {
    copy.poll_peaks.SetCounting(event->time_ns >= counts_from_ns);
    copy.aggregator.Replay(*event, memory);
  }
  tail_end_ns_ = reader.latest_ns();
  recent_from_ns_ =
      std::max(recent_from_ns_,
               std::min(tail_end_ns_ + 1, Before(*file_.running_at_ns, kLongestIntervalNs)));
  result_ = nullptr;
}

std::shared_ptr<const ProcessResult> RunningReplay::Result() {
  if (result_ != nullptr) return result_;
  std::vector<Warning> warnings = reader_.warnings();
  if (has_erred()) {
    warnings.push_back({"being_revised", file_.process.pid(),
                        "the figures are approximate until the trace has been read again: an "
                        "event came late, or a block has turned out to back a pool"});
  }
  ProcessAggregator copy = (with_tail_ ? *with_tail_ : counted_).aggregator;
  ProcessResult result = copy.Finish(warnings, memory_.Warnings());
  // Drop the warning: `watch` and `serve` expect their processes to be running.
  std::erase_if(result.warnings, [](const Warning& one) { return one.Is("still_running"); });
  return result_ = std::make_shared<const ProcessResult>(std::move(result));
}

PeaksByScope RunningReplay::TakePollPeaks() {
  PollPeaks& poll_peaks = (with_tail_ ? *with_tail_ : counted_).poll_peaks;
  PeaksByScope peaks = poll_peaks.Of(Result()->report);
  poll_peaks.Restart();
  return peaks;
}

}  // namespace truepeak

#include "analysis/follow/running_replay.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/aggregate/process_facts.h"
#include "analysis/follow/deadline.h"

namespace truepeak {
namespace {

// How long a thread may take from stamping an event to writing it.
constexpr uint64_t kWritingLagNs = 250'000'000;
// A summary keeps only the highest and the last level of a stretch that may be this long.
constexpr uint64_t kLongestStretchNs = 10'000'000'000;

// The time on a process's clock that was `age_ns` ago.
uint64_t TimeAgo(const trace::Process& process, uint64_t age_ns) {
  const auto now_ns = static_cast<int64_t>(
      SharesOurClock(process)
          ? ClockNs()
          : process.start_ns() + (ClockNs(CLOCK_REALTIME) - process.start_unix_ns()));
  return std::max<int64_t>(now_ns - static_cast<int64_t>(age_ns), 0);
}

bool MakesADeviceBlock(const trace::Event& event) {
  return event.has_cuda_allocate() || event.has_cuda_create() || event.has_graph_launch() ||
         event.pool_allocate().place() == trace::ON_DEVICE;
}

}  // namespace

RunningReplay::RunningReplay(const std::filesystem::path& path, const trace::Process& process,
                             uint64_t window_ns)
    : reader_(path, process, kWritingLagNs + kScoutingLeadNs),
      findings_(process),
      memory_(trace().file(), {&findings_.gauges()},
              SlabClassifier([this](SlabClassifier::BlockId block) {
                return lookahead_ && lookahead_->IsSlab(block);
              })),
      recent_from_ns_(TimeAgo(process, window_ns)) {}

bool RunningReplay::Advance(uint64_t deadline_ns) {
  if (!reader_.Poll(deadline_ns)) return false;
  if (is_over()) return true;
  uint64_t limit_ns = reader_.horizon_ns();
  bool scout_has_caught_up = true;
  if (lookahead_) {
    // Half of the time is left for the replay itself, unless that has to wait anyway.
    const uint64_t halfway_ns = std::midpoint(ClockNs(), deadline_ns);
    scout_has_caught_up =
        lookahead_->Advance(lookahead_->reached_ns() == 0 ? deadline_ns : halfway_ns);
    if (const uint64_t known_ns = lookahead_->reached_ns(); known_ns < GrowingReader::kAllSoFar) {
      limit_ns = std::min(limit_ns, known_ns - std::min(known_ns, kScoutingLeadNs));
    }
  }
  if (!ReplayUntil(limit_ns, deadline_ns)) {
    reached_ns_ = std::max(reached_ns_, reader_.latest_ns());
    return false;
  }
  if (limit_ns == GrowingReader::kAllSoFar) {
    ReplayTail();
    limit_ns = trace().complete_at_ns();
    // A rewritten tail tells of the same time again, and may hide a new spike behind a higher one
    // of its stretch.
    recent_from_ns_ = std::max(
        recent_from_ns_,
        std::min(replayed_tail_.last_ns + 1, limit_ns - std::min(limit_ns, kLongestStretchNs)));
  }
  reached_ns_ = std::max(reached_ns_, limit_ns);
  if (is_over()) with_tail_.reset();
  return scout_has_caught_up;
}

bool RunningReplay::ReplayUntil(uint64_t limit_ns, uint64_t deadline_ns) {
  Deadline deadline(deadline_ns);
  for (const Event* event = nullptr; (event = reader_.Peek(limit_ns)) != nullptr; reader_.Pop()) {
    if (deadline.HasPassed()) return false;
    if (event->detail != nullptr && !lookahead_ && MakesADeviceBlock(*event->detail)) {
      lookahead_.emplace(trace().file(), kWritingLagNs);
      return false;
    }
    replayed_tail_.is_current = false;
    findings_.Replay(*event, event->time_ns >= recent_from_ns_, memory_);
  }
  return true;
}

void RunningReplay::ReplayTail() {
  const GrowingTrace::Tail& tail = trace().tail();
  const uint64_t end_record = tail.pages.empty() ? 0 : tail.pages.back().end_record;
  const bool has_only_grown = with_tail_ && tail.rewrite_count == replayed_tail_.rewrite_count;
  if (has_only_grown && replayed_tail_.is_current && end_record == replayed_tail_.end_record)
    return;

  // A new replay announces levels of 0, so the copy is made after it.
  Findings& copy = with_tail_.emplace(trace().file().process);
  MemoryReplay memory(trace().file(), {&copy.gauges()}, SlabClassifier());
  copy = findings_;
  findings_.gauges().ForgetRecentPeaks();
  uint64_t event_count = 0;
  uint64_t last_ns = 0;
  reader_.ReadTail([&](const Event& event) {
    const bool is_new = has_only_grown ? event_count >= replayed_tail_.event_count
                                       : event.time_ns >= recent_from_ns_;
    copy.Replay(event, is_new, memory);
    ++event_count;
    last_ns = event.time_ns;
  });
  replayed_tail_ = {true, tail.rewrite_count, end_record, event_count, last_ns};
}

void RunningReplay::Show(ProcessView& view) {
  view.state = is_over() ? ProcessView::kEnded : ProcessView::kRunning;
  view.end = is_over() ? HowItEnded() : ProcessEnd{ProcessEnd::kRunning, std::nullopt};
  view.warnings = trace().file().warnings;
  for (Warning& warning : memory_.Warnings()) {
    warning.pid = trace().file().process.pid();
    view.warnings.push_back(std::move(warning));
  }
  Findings& findings = with_tail_ ? *with_tail_ : findings_;
  findings.Show(view);
  findings.gauges().ForgetRecentPeaks();

  const bool ended_long_ago = is_over() && EndNs() + 1 < recent_from_ns_;
  for (Reading& reading : view.readings) {
    if (has_erred()) reading.accuracy = std::max(reading.accuracy, Accuracy::kApproximate);
    if (is_over()) reading.current.reset();
    if (ended_long_ago) reading.recent_peak.reset();
  }
  if (!has_erred()) return;
  view.warnings.push_back({"being_revised", trace().file().process.pid(),
                           "the figures are approximate until the trace has been read again: an "
                           "event came late, or a block has turned out to back a pool"});
}

ProcessEnd RunningReplay::HowItEnded() const {
  return EndOf(trace().file(), findings_.replaces_itself());
}

uint64_t RunningReplay::EndNs() const {
  const std::optional<trace::End>& end = trace().file().end;
  // After an exec, the End tells of the program that came next.
  return std::max(reader_.latest_ns(), end && !findings_.replaces_itself() ? end->time_ns() : 0);
}

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "analysis/aggregate/process_aggregator.h"
#include "analysis/follow/recent_peaks.h"
#include "analysis/read/trace_scanner.h"
#include "analysis/replay/slab_lookahead.h"

namespace truepeak {

// One replay of a process from its start, which goes on as the process does. It stays behind the
// present, so that what it has counted is unlikely to prove wrong:
//
//   the replay         the SlabLookahead      now
//   |<-- kLookaheadNs -->|<-- kWritingLagNs -->|
class RunningReplay {
 public:
  // How long a pool may take from getting a block to cutting the first tensor from it.
  static constexpr uint64_t kLookaheadNs = 250'000'000;
  // How long a thread may take from stamping an event to writing it.
  static constexpr uint64_t kWritingLagNs = 250'000'000;

  // `scanner` and `retention` must outlive the replay. Levels before `recent_from_ns`, on the
  // process's clock, do not count as recent.
  RunningReplay(const TraceScanner& scanner, const StepRetentionPolicy& retention,
                uint64_t recent_from_ns);

  // Replays a short slice. Returns whether it has replayed all that there is for now.
  bool Advance();

  // The process's report so far. The same object is returned until something changes.
  std::shared_ptr<const ProcessResult> Result();

  // The highest levels since the last call.
  PeaksByScope TakePollPeaks();

  Launches& launches() { return counted_.aggregator.launches(); }
  uint64_t EndNs() const { return counted_.aggregator.EndNs(); }

  // Whether a fresh replay would, or might, give other figures.
  bool has_erred() const {
    return late_events_.has_found_one() || (lookahead_ && lookahead_->has_erred());
  }
  // Whether the figures come from a summary trace's tail, where a slab may still count as used.
  bool is_provisional() const { return with_tail_.has_value(); }
  // For a running process, the time up to which its events have been replayed.
  uint64_t reached_ns() const { return reached_ns_; }

 private:
  // The state that the events have built up, apart from the live blocks.
  struct Counted {
    ProcessAggregator aggregator;
    PollPeaks poll_peaks;

    std::vector<MemoryListener*> listeners() { return aggregator.listeners(&poll_peaks); }
  };
  // A fingerprint that changes whenever the scanner has found something new.
  using TraceState = std::tuple<uint64_t, uint64_t, uint64_t, bool, size_t>;

  TraceState StateOfTrace() const;
  bool ReplayUntil(uint64_t until_ns);
  void ReplayTail();

  const TraceScanner& scanner_;
  const TraceFile& file_ = scanner_.file();
  TraceState known_state_ = StateOfTrace();
  EventReader reader_;
  LateEventDetector late_events_;
  // An event that has been read, and waits until the lookahead is far enough ahead of it.
  const Event* next_event_ = nullptr;
  // Started only at the first block that could be a slab.
  std::optional<SlabLookahead> lookahead_;
  bool lookahead_has_caught_up_ = false;
  Counted counted_;
  MemoryReplay memory_;
  uint64_t reached_ns_ = 0;
  uint64_t recent_from_ns_;
  // The cached Result(). Null if it is out of date.
  std::shared_ptr<const ProcessResult> result_;

  // A copy of `counted_` that includes a summary trace's tail, which the recorder may yet rewrite.
  std::optional<Counted> with_tail_;
  // The version and the end of the tail that was replayed last.
  uint64_t tail_version_ = 0;
  uint64_t tail_end_ns_ = 0;
};

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "analysis/follow/findings.h"
#include "analysis/follow/slab_lookahead.h"
#include "analysis/replay/memory_replay.h"

namespace truepeak {

// One replay of a process from its start, which goes on as the process does.
class RunningReplay {
 public:
  // How long a pool may take from getting a block to cutting the first tensor from it.
  static constexpr uint64_t kScoutingLeadNs = 250'000'000;

  // What happened more than `window_ns` ago will not count as recent.
  RunningReplay(const std::filesystem::path& path, const trace::Process& process,
                uint64_t window_ns);

  // Whether it has replayed all that there is for now.
  bool Advance(uint64_t deadline_ns);

  // Each call's recent peaks are the highest levels since the call before.
  void Show(ProcessView& view);

  // A new replay would give other figures, or may.
  bool has_erred() const {
    return reader_.was_out_of_order() || (lookahead_ && lookahead_->has_erred());
  }
  // Its figures are from a summary's tail, and so were found with no look ahead.
  bool is_provisional() const { return with_tail_.has_value(); }
  // It has replayed the process's last event.
  bool is_over() const { return reached_ns_ == UINT64_MAX; }
  // The time up to which it has replayed a running process.
  uint64_t reached_ns() const { return reached_ns_; }
  const GrowingTrace& trace() const { return reader_.trace(); }

  // These two are for a replay that is over.
  ProcessEnd HowItEnded() const;
  uint64_t EndNs() const;

 private:
  bool ReplayUntil(uint64_t limit_ns, uint64_t deadline_ns);
  void ReplayTail();

  GrowingReader reader_;
  // Only from the first block that could back a pool.
  std::optional<SlabLookahead> lookahead_;
  Findings findings_;
  MemoryReplay memory_;
  uint64_t reached_ns_ = 0;
  // On the process's clock: earlier levels are too old, or have been shown.
  uint64_t recent_from_ns_;

  // A copy of `findings_`, since the process may rewrite the tail.
  std::optional<Findings> with_tail_;
  // What that copy was made of.
  struct {
    bool is_current = false;
    uint64_t rewrite_count = 0;
    uint64_t end_record = 0;
    uint64_t event_count = 0;
    uint64_t last_ns = 0;
  } replayed_tail_;
};

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "analysis/follow/job_snapshot.h"
#include "analysis/follow/running_replay.h"
#include "base/clock.h"

namespace truepeak {

struct FollowSettings {
  // How long a peak counts as recent.
  uint64_t window_ns = 0;
  StepRetentionPolicy retention{.latest_steps = 60};
  // How many ended processes stay in the report after they have lost their names to later ones.
  size_t nameless_kept = 256;
  // This machine's monotonic clock. Tests substitute a fake clock, so that they need not wait.
  std::function<uint64_t()> now_ns = [] { return ClockNs(); };
};

// Keeps the report of one process up to date. If its replay proves wrong, through a late event or a
// misjudged slab, a second replay starts from the beginning and takes over once it has caught up.
class ProcessFollower {
 public:
  // `settings` must outlive the follower.
  ProcessFollower(const std::filesystem::path& path, const FollowSettings& settings);
  ProcessFollower(const ProcessFollower&) = delete;
  ProcessFollower& operator=(const ProcessFollower&) = delete;

  // Does a short slice of work, and returns whether it has caught up. `names` are the run's traces.
  bool Update(const TraceNames& names, bool parent_runs);

  const TraceFile& file() const { return scanner_.file(); }
  const ProcessResult& result() const { return *result_; }
  // The status without its `name`, which JobFollower gives.
  ProcessStatus Status() const;
  const RecentPeaks& recent_peaks() const { return recent_peaks_; }

  bool has_ended() const { return state_ == ProcessStatus::kEnded; }
  // For a process that has ended: when that was, on its own clock.
  uint64_t end_ns() const { return end_ns_; }
  // Whether the report is final, and the replay's memory has been freed.
  bool is_finished() const { return is_finished_; }

 private:
  // A result that waits in `waiting_polls_` until Show publishes it.
  struct Poll {
    uint64_t time_ns;
    uint64_t as_of_ns;
    std::shared_ptr<const ProcessResult> result;
    PeaksByScope peaks;
  };

  void Scan(uint64_t now_ns);
  bool IsOutOfReach() const;
  std::unique_ptr<RunningReplay> NewReplay() const;
  uint64_t WindowStartNs() const;
  bool Revise();
  void Show(uint64_t now_ns);
  void ShowNoFigures(ProcessStatus::State state, std::vector<Warning> warnings);
  bool MayYetBeSealed(uint64_t now_ns, bool parent_runs) const;

  const FollowSettings& settings_;
  TraceScanner scanner_;
  // Set when the trace can no longer be read. The events found so far are then final.
  bool is_lost_ = false;
  std::unique_ptr<RunningReplay> replay_;
  std::unique_ptr<RunningReplay> successor_;
  bool is_in_backlog_ = false;
  // When `replay_` took over, and how long it took to catch up. The next revision costs as much.
  uint64_t revised_at_ns_ = 0;
  uint64_t revision_cost_ns_ = 0;
  uint64_t first_seen_ns_;
  std::optional<uint64_t> seen_ended_ns_;
  std::deque<Poll> waiting_polls_;

  // The published state, which Status() and result() return.
  ProcessStatus::State state_ = ProcessStatus::kCatchingUp;
  std::shared_ptr<const ProcessResult> result_;
  uint64_t as_of_ns_ = 0;
  RecentPeaks recent_peaks_;
  uint64_t end_ns_ = 0;
  bool is_finished_ = false;
};

}  // namespace truepeak

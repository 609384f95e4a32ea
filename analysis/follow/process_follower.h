#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <utility>

#include "analysis/follow/recent_peaks.h"
#include "analysis/follow/running_replay.h"

namespace truepeak {

// Keeps the view of one process up to date. When its replay turns out to have erred, a second one
// starts from the beginning, and takes over once it has caught up.
class ProcessFollower {
 public:
  ProcessFollower(std::filesystem::path path, trace::Process process, uint64_t window_ns);

  // Works for about `budget_ns` at most. Whether that was enough.
  bool Update(uint64_t budget_ns);

  // It has no name.
  ProcessView View() const;

  // Its figures are final, and its replay's memory has been freed.
  bool is_finished() const { return replay_ == nullptr; }
  // For one that is finished: when, on its own clock, the process ended.
  uint64_t end_ns() const { return end_ns_; }
  const trace::Process& process() const { return process_; }
  RecentPeaks& recent_peaks() { return recent_peaks_; }

 private:
  bool Revise(uint64_t budget_ns);
  void Refresh(bool has_caught_up);
  void ShowRipeViews();
  bool MayYetBeSealed();

  std::filesystem::path path_;
  trace::Process process_;
  uint64_t window_ns_;
  std::unique_ptr<RunningReplay> replay_;
  std::unique_ptr<RunningReplay> successor_;
  // When `replay_` took over, and what its catching up had cost, which a successor's will too.
  uint64_t revised_at_ns_ = 0;
  uint64_t revision_cost_ns_ = 0;
  uint64_t first_seen_ns_;
  uint64_t seen_over_ns_ = 0;
  uint64_t end_ns_ = 0;
  // Those that have been taken, and when, but are not on show yet.
  std::deque<std::pair<uint64_t, ProcessView>> unripe_views_;
  ProcessView view_;
  RecentPeaks recent_peaks_;
};

}  // namespace truepeak

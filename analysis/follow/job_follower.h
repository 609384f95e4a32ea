#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "analysis/follow/job_view.h"
#include "analysis/follow/new_traces.h"
#include "analysis/follow/process_follower.h"

namespace truepeak {

// Follows the processes of a run folder, which need not exist yet. Its work follows the new events,
// and its memory the live blocks.
//
// A folder that several hosts share is followed for this host's processes alone, if it has any.
class JobFollower {
 public:
  // How often Update() should be called while it keeps up.
  static constexpr int kPollMs = 200;

  // Recent peaks are those of the last `window_ns`.
  JobFollower(std::filesystem::path folder, uint64_t window_ns);

  // Works for a moment. False if there is more to do at once.
  bool Update();

  JobView View() const;

  // The folder has had traces, and all their figures are final.
  bool is_over() const;

 private:
  // A name, and the process that has it. Names are handed on, so that a job that starts children
  // all day has no more of them than it has processes at one time.
  struct Seat {
    std::string program;
    std::optional<uint32_t> rank;
    int number = 1;
    std::unique_ptr<ProcessFollower> process;
    // Of those that had the seat before.
    RecentPeaks earlier_peaks;
  };

  void FindNewProcesses();
  // Whether its first update was enough.
  bool Admit(NewTraces::Found found);
  void FreeOldSeats();

  NewTraces new_traces_;
  uint64_t window_ns_;
  std::deque<NewTraces::Found> arrivals_;
  std::vector<Seat> seats_;
  bool has_own_traces_ = false;
  uint64_t process_count_ = 0;
  uint64_t foreign_count_ = 0;
};

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "analysis/follow/job_snapshot.h"
#include "analysis/follow/new_traces.h"
#include "analysis/follow/process_follower.h"

namespace truepeak {

// Follows the processes of a run folder, which need not exist yet. Its CPU time is proportional to
// the new events, and its memory to the live blocks and the number of chunks. If several hosts
// share the folder, only this host's processes are followed, unless this host has none.
class JobFollower {
 public:
  // How often Update() should be called while it keeps up.
  static constexpr int kPollMs = 200;

  JobFollower(std::filesystem::path folder, FollowSettings settings);

  // Does a short slice of work. Returns false if there is more to do at once.
  bool Update();

  // Once the job is over, this may replay some processes again for their growth.
  JobSnapshot Snapshot();

  // Whether at least one trace has appeared, and the figures of all traces are final.
  bool is_over() const;

 private:
  // A process and its name in the metrics. A new process takes over the name of an ended one, so
  // that a job that starts children all day has no more names than it has processes at one time.
  struct Entry {
    std::unique_ptr<ProcessFollower> follower;
    std::string program;
    std::optional<uint32_t> rank;
    // The N of the name "program#N". 0 once a later process has the name, or the name is dropped.
    int number = 1;
    // The recent peaks of the processes that had the name before.
    RecentPeaks earlier_peaks{};

    const trace::Process& process() const { return follower->file().process; }
  };

  void FindNewProcesses();
  // Starts to follow a process. Returns whether its first update caught up.
  bool Admit(const NewTraces::Found& found);
  void ForgetOldProcesses();
  void Forget(Entry& entry);
  void HoldBackEarlyWarnings(std::vector<Warning>& warnings);

  const FollowSettings settings_;
  NewTraces new_traces_;
  std::deque<NewTraces::Found> arrivals_;
  std::vector<Entry> entries_;
  bool has_own_traces_ = false;
  uint64_t process_count_ = 0;
  uint64_t foreign_count_ = 0;
  uint64_t forgotten_count_ = 0;
  // The warnings of processes that Forget has dropped: the first few different ones of each code.
  std::vector<Warning> forgotten_warnings_;
  // For each warning about a missing trace, by message: the time from which it may be shown.
  std::map<std::string, uint64_t> absences_;
};

}  // namespace truepeak

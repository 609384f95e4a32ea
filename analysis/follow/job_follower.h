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

// Follows the processes of a run folder, which need not exist yet. Its work follows the new events,
// and its memory the live blocks and the number of chunks.
//
// A folder that several hosts share is followed for this host's processes alone, if it has any.
class JobFollower {
 public:
  // How often Update() should be called while it keeps up.
  static constexpr int kPollMs = 200;

  JobFollower(std::filesystem::path folder, FollowSettings settings);

  // Does a short slice of work. Returns false if there is more to do at once.
  bool Update();

  // Once the job is over, this may replay some processes again for their growth.
  JobSnapshot Snapshot();

  // The folder has had traces, and all their figures are final.
  bool is_over() const;

 private:
  // A process and its name. Names are handed on, so that a job that starts children all day has no
  // more names, and so no more metrics, than it has processes at one time.
  struct Entry {
    std::unique_ptr<ProcessFollower> follower;
    std::string program;
    std::optional<uint32_t> rank;
    // The N of the name "program#N". 0 once the name has been handed on or retired.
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
  // By the message of a warning that rests on the lack of a trace: when it may be shown.
  std::map<std::string, uint64_t> absences_;
};

}  // namespace truepeak

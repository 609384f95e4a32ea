#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "analysis/aggregate/process_aggregator.h"
#include "analysis/job/job_totals.h"
#include "analysis/job/parallel_runner.h"

namespace truepeak {

// Replays the processes of one host, on as many threads as call Work. Each process is replayed by
// itself, a batch at a time, and the batches are summed in time order. The process that is furthest
// behind goes first, and processes far ahead wait, so that few batches are in memory at once.
class HostReplay {
 public:
  // `files` are in order of their start. The other arguments go to each ProcessAggregator.
  HostReplay(std::vector<const TraceFile*> files, const StepRetentionPolicy& retention,
             uint64_t most_steps);

  // Returns when each process is finished, or taken by another thread. `stage` counts records.
  void Work(Stage& stage);

  // Call TakeResults() and totals() only when every call of Work has returned.
  std::vector<ProcessResult> TakeResults();
  const JobTotals& totals() const { return totals_; }

 private:
  struct Process;
  // The time up to which a process has been replayed, and its index in `files_`.
  using Place = std::pair<uint64_t, size_t>;

  bool MayAdvance() const;
  void Advance(std::unique_lock<std::mutex>& lock, Stage& stage);
  void Sum(std::unique_lock<std::mutex>& lock);

  const std::vector<const TraceFile*> files_;
  const StepRetentionPolicy& retention_;
  const uint64_t most_steps_;
  // Indexed like `files_`. Only the thread that took a process out of `idle_` may use its entries.
  std::vector<std::shared_ptr<Process>> open_;
  std::vector<std::optional<ProcessResult>> results_;
  // Only the thread that has set `summing_` may touch the totals.
  JobTotals totals_;

  // Guards all members below.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<Place> unfinished_;
  // The unfinished processes that no thread is replaying.
  std::set<Place> idle_;
  std::vector<std::pair<size_t, JobTotals::Batch>> new_batches_;
  // The number of changes in `new_batches_`, and in the batches that `totals_` has not applied yet.
  size_t waiting_changes_ = 0;
  bool summing_ = false;
};

}  // namespace truepeak

#include "analysis/aggregate/refusals.h"

#include <algorithm>
#include <utility>

#include "analysis/aggregate/process_facts.h"

namespace truepeak {
namespace {

// After a refusal, TensorFlow's and JAX's pools ask again for nine tenths of the size.
bool MayBeARetry(uint64_t size_bytes, uint64_t refused_bytes) {
  return size_bytes >= refused_bytes - refused_bytes / 9;
}

// The series from which a pool takes its memory. `series` counts that pool's blocks.
Series SourceOfPool(Series series) {
  return IsOnDevice(series) ? DeviceSeries(OrdinalOf(series), kDriver) : kHostHeap;
}

}  // namespace

void RefusalLog::Add(FailedAllocation refusal) {
  ++count_;
  const auto open = std::ranges::find(open_, refusal.series, &OpenRequest::series);
  if (refusal.is_of_a_pool()) {
    Close(SourceOfPool(refusal.series), FailedAllocation::kPassedOn);
  } else if (open == open_.end()) {
    open_.push_back({refusal.series, refusal.size_bytes, 1});
  } else {
    const bool is_same_request = MayBeARetry(refusal.size_bytes, open->last_size_bytes);
    *open = {refusal.series, refusal.size_bytes, is_same_request ? open->attempts + 1 : 1};
  }
  latest_.push_back(std::move(refusal));
  if (latest_.size() > most_kept_) DropOldest();
}

void RefusalLog::NoteChange(Series series, int64_t change_bytes) {
  const auto open = std::ranges::find(open_, series, &OpenRequest::series);
  if (open == open_.end() || change_bytes < LeastRetryBytes(series, open->last_size_bytes)) return;
  const bool is_another_request =
      series == kHostHeap && !MayBeARetry(open->last_size_bytes, change_bytes);
  const bool is_met = MayBeARetry(change_bytes, open->last_size_bytes) && !is_another_request;
  Close(series, is_met ? FailedAllocation::kRetried : FailedAllocation::kFailed);
}

void RefusalLog::Close(Series series, FailedAllocation::Outcome outcome) {
  const auto open = std::ranges::find(open_, series, &OpenRequest::series);
  if (open == open_.end()) return;
  uint64_t attempts = open->attempts;
  open_.erase(open);
  if (outcome == FailedAllocation::kFailed) return;
  for (auto it = latest_.rbegin(); it != latest_.rend() && attempts > 0; ++it) {
    if (it->series != series) continue;
    it->outcome = outcome;
    --attempts;
  }
}

void RefusalLog::DropOldest() {
  // Keep the oldest failure until the next entry is a failure too, so retries never evict it.
  const bool spares_first = latest_.size() > 1 && latest_[0].outcome == FailedAllocation::kFailed &&
                            latest_[1].outcome != FailedAllocation::kFailed;
  latest_.erase(latest_.begin() + (spares_first ? 1 : 0));
}

void ReviseLastHeapRetry(ProcessReport& process) {
  const ProcessEnd& end = process.end;
  if (!Crashed(end) && (end.kind != ProcessEnd::kExit || end.code == 0)) return;
  const auto last = std::ranges::find(process.failures.rbegin(), process.failures.rend(), kHostHeap,
                                      &FailedAllocation::series);
  if (last != process.failures.rend() && last->outcome == FailedAllocation::kRetried &&
      last->time_ns >= process.last_whole_step_ns) {
    last->outcome = FailedAllocation::kFailed;
  }
}

}  // namespace truepeak

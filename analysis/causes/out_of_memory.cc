#include "analysis/causes/out_of_memory.h"

#include <algorithm>
#include <csignal>
#include <tuple>
#include <utility>

namespace truepeak {
namespace {

bool WasKilled(const ProcessReport& process) {
  return process.end.kind == ProcessEnd::kSignal && process.end.code == SIGKILL;
}

bool Failed(const ProcessReport& process) {
  return process.end.kind == ProcessEnd::kSignal || process.end.kind == ProcessEnd::kUnknown ||
         (process.end.kind == ProcessEnd::kExit && process.end.code != 0);
}

bool IsOfAPool(const FailedAllocation& request) {
  return IsCuda(request.series, kAllocated) || request.series == kHostTensors;
}

// How surely memory was the process's trouble; 0 for not at all.
int Evidence(const ProcessReport& process) {
  if (!process.failures.empty() && Failed(process) && !WasKilled(process)) return 5;
  if (WasKilled(process) && process.role != Role::kHelper) return 4;
  if (std::ranges::any_of(process.failures, IsOfAPool)) return 3;
  // The kill of a whole job leaves nobody to record it.
  if (process.end.kind == ProcessEnd::kUnknown && process.role != Role::kHelper) return 2;
  return !process.failures.empty() || WasKilled(process) ? 1 : 0;
}

const FailedAllocation* RequestOf(const ProcessReport& process) {
  if (process.failures.empty() || WasKilled(process)) return nullptr;
  if (process.failures.back().series == kHostHeap) return &process.failures.back();
  // A pool asks the driver for more than it was asked for, and may go on trying.
  const auto refused = std::find_if(process.failures.rbegin(), process.failures.rend(), IsOfAPool);
  return refused != process.failures.rend() ? &*refused : &process.failures.back();
}

// Among kills, the OOM killer chooses the largest.
std::tuple<int, int64_t> Priority(const ProcessReport& process) {
  const FailedAllocation* request = RequestOf(process);
  if (request == nullptr) return {Evidence(process), process.PeakOf(kHostHeap)};
  const uint64_t unix_ns =
      process.info.start_unix_ns() + (request->time_ns - process.info.start_ns());
  return {Evidence(process), -static_cast<int64_t>(unix_ns)};
}

Series SeriesToShow(const ProcessReport& process, const FailedAllocation* request,
                    const std::string& pattern) {
  Series series = request != nullptr ? request->series : kHostHeap;
  if (IsCuda(series) && !IsCuda(series, kManaged)) series = CudaSeries(OrdinalOf(series), kUsed);
  const std::vector<Series> matching = MatchingSeries(process, pattern);
  if (matching.empty() || (pattern.empty() && process.peaks.contains(series))) return series;
  const auto on_its_device = std::ranges::find_if(matching, [&](Series one) {
    return IsCuda(one) && IsCuda(series) && OrdinalOf(one) == OrdinalOf(series);
  });
  return on_its_device != matching.end() ? *on_its_device : matching.front();
}

const Step* StepAt(const ProcessReport& process, const FailedAllocation* request) {
  if (request == nullptr) {
    const bool in_a_step =
        !process.steps.empty() && process.steps.back().partial && !process.outside[kShutdown];
    return in_a_step ? &process.steps.back() : nullptr;
  }
  const auto step = std::ranges::find_if(process.steps, [&](const Step& one) {
    return one.phase == request->phase && one.index == request->index;
  });
  return step != process.steps.end() ? &*step : nullptr;
}

}  // namespace

Holder OutOfMemory::Asker(Attribution& attribution) const {
  if (request == nullptr || request->stack == kNoStack) return {};
  return attribution.Describe(request->stack, Grouping::kLine);
}

bool OutOfMemory::IsFragmentation() const {
  const std::optional<int64_t> cached = snapshot.CachedBytes();
  return request != nullptr && cached && snapshot.largest_gap_bytes &&
         std::cmp_greater_equal(*cached, request->size_bytes) &&
         std::cmp_less(*snapshot.largest_gap_bytes, request->size_bytes);
}

absl::StatusOr<OutOfMemory> FindOutOfMemory(const Report& report, const Choice& choice) {
  const auto processes = ChooseProcesses(report, choice);
  if (!processes.ok()) return processes.status();
  const ProcessReport& process =
      *std::ranges::max(*processes, {}, [](const ProcessReport* one) { return Priority(*one); });
  if (Evidence(process) == 0) {
    return absl::NotFoundError(
        "no request failed and no process was killed; leave out --oom to explain the peak");
  }
  if (absl::Status status = CheckSeries({&process}, choice.series); !status.ok()) return status;
  const FailedAllocation* request = RequestOf(process);
  return OutOfMemory{&process, request, StepAt(process, request),
                     TakeFullSnapshot(process, SeriesToShow(process, request, choice.series),
                                      request != nullptr ? request->event : process.event_count)};
}

bool RanOutOfMemory(const Report& report) {
  return std::ranges::any_of(report.processes,
                             [](const ProcessReport& process) { return Evidence(process) >= 3; });
}

}  // namespace truepeak

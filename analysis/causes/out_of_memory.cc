#include "analysis/causes/out_of_memory.h"

#include <algorithm>
#include <csignal>
#include <map>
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

const FailedAllocation* RequestOf(const ProcessReport& process) {
  if (process.failures.empty() || WasKilled(process)) return nullptr;
  const auto last = std::find_if(process.failures.rbegin(), process.failures.rend(),
                                 [](const FailedAllocation& request) { return !request.retried; });
  return last != process.failures.rend() ? &*last : &process.failures.back();
}

bool CarriedOn(const ProcessReport& process, const FailedAllocation& request) {
  const auto is_later = [&](const Step& step) {
    return !step.partial && step.start_ns > request.time_ns;
  };
  return request.retried || !Failed(process) || std::ranges::any_of(process.steps, is_later);
}

// A program that ends well may have killed its own children.
bool MayHaveBeenLost(const Report& report, const ProcessReport& process) {
  const auto is_its_happy_parent = [&](const ProcessReport& other) {
    return other.info.pid() == process.info.parent_pid() &&
           other.info.host() == process.info.host() && other.end.kind == ProcessEnd::kExit &&
           other.end.code == 0;
  };
  return process.role != Role::kHelper &&
         (!process.steps.empty() || std::ranges::none_of(report.processes, is_its_happy_parent));
}

// How surely memory was a process's trouble.
enum Evidence : uint8_t { kNone, kSlight, kVanished, kRefusedByAPool, kKilled, kDiedOfARequest };

Evidence EvidenceOf(const Report& report, const ProcessReport& process) {
  const FailedAllocation* request = RequestOf(process);
  if (request != nullptr && !CarriedOn(process, *request)) return kDiedOfARequest;
  if (WasKilled(process) && MayHaveBeenLost(report, process)) return kKilled;
  if (request != nullptr && request->is_of_a_pool()) return kRefusedByAPool;
  // The kill of a whole job leaves nobody to record it.
  if (process.end.kind == ProcessEnd::kUnknown && MayHaveBeenLost(report, process))
    return kVanished;
  return request != nullptr || WasKilled(process) ? kSlight : kNone;
}

// The surest evidence first. Then among kills the largest, which the OOM killer chooses, and among
// requests the one that is first by `earliness`.
const ProcessReport* MostTroubled(const Report& report,
                                  const std::vector<const ProcessReport*>& processes,
                                  uint64_t FailedAllocation::*earliness) {
  return std::ranges::max(processes, {}, [&](const ProcessReport* process) {
    const FailedAllocation* request = RequestOf(*process);
    const int64_t claim = request != nullptr ? -static_cast<int64_t>(request->*earliness)
                                             : process->PeakOf(kHostHeap);
    return std::tuple(EvidenceOf(report, *process), claim, Precedence(process));
  });
}

// One rank's failure brings others down, so the first counts. Hosts share no clock, but they do
// share their steps.
const ProcessReport& FirstInTrouble(const Report& report,
                                    const std::vector<const ProcessReport*>& processes) {
  std::map<std::pair<std::string, std::string>, std::vector<const ProcessReport*>> by_clock;
  for (const ProcessReport* process : processes) {
    by_clock[{process->info.host(), process->info.boot_id()}].push_back(process);
  }
  std::vector<const ProcessReport*> firsts;
  firsts.reserve(by_clock.size());
  for (const auto& [clock, own] : by_clock) {
    firsts.push_back(MostTroubled(report, own, &FailedAllocation::time_ns));
  }
  return *MostTroubled(report, firsts, &FailedAllocation::steps_before);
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
  const ProcessReport& process = FirstInTrouble(report, *processes);
  if (EvidenceOf(report, process) == kNone) {
    return absl::NotFoundError(
        "no request failed and no process was killed; leave out --oom to explain the peak");
  }
  if (absl::Status status = CheckSeries({&process}, choice.series); !status.ok()) return status;
  const FailedAllocation* request = RequestOf(process);
  return OutOfMemory{&process, request, request != nullptr && CarriedOn(process, *request),
                     StepAt(process, request),
                     TakeFullSnapshot(process, SeriesToShow(process, request, choice.series),
                                      request != nullptr ? request->event : process.event_count)};
}

bool RanOutOfMemory(const Report& report) {
  return std::ranges::any_of(report.processes, [&](const ProcessReport& process) {
    return EvidenceOf(report, process) >= kRefusedByAPool;
  });
}

}  // namespace truepeak

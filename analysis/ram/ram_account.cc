#include "analysis/ram/ram_account.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "analysis/model/status_macros.h"
#include "analysis/replay/details.h"
#include "analysis/replay/step_sequence.h"

namespace truepeak {
namespace {

constexpr int64_t kNotableBytes = int64_t{128} << 20;

// The time in `range` at which the sum of the histories was highest, and that sum.
RamPoint PeakOfSum(std::span<const RamHistory* const> histories, TimeRange range) {
  std::vector<std::pair<uint64_t, int64_t>> changes;
  for (const RamHistory* history : histories) {
    int64_t bytes = 0;
    for (const RamPoint& point : history->points()) {
      changes.emplace_back(std::max(point.time_ns, range.start_ns),
                           point.bytes - std::exchange(bytes, point.bytes));
    }
  }
  std::ranges::sort(changes);
  RamPoint peak{range.start_ns};
  int64_t bytes = 0;
  for (const auto& [time_ns, change] : changes) {
    if (time_ns > range.end_ns) break;
    bytes += change;
    if (bytes > peak.bytes) peak = {time_ns, bytes};
  }
  return peak;
}

void AddProcess(const RamHistory& history, uint64_t time_ns, RamReader& reader,
                RamAccount& account) {
  const RamPoint point = history.At(time_ns);
  if (point.bytes == 0 && point.others_bytes == 0) return;
  ++account.process_count;
  const ProcessReport& process = history.process();
  RamParts parts;
  int64_t pinned_bytes = 0;
  if (const Census* census = history.CensusFor(time_ns)) {
    parts = reader.PartsOf(*census, process);
    account.malloc.Add(census->totals);
    account.unseen_shared_bytes =
        std::max(account.unseen_shared_bytes, static_cast<int64_t>(census->totals.shared_bytes()));
    pinned_bytes = static_cast<int64_t>(census->totals.pinned_bytes());
  }
  // The kernel counts pinned pages as shared memory, as anonymous, or with the block that they are
  // in. So pinned memory explains only what nothing else does.
  const int64_t unexplained_bytes = point.bytes + point.others_bytes - parts.BytesInRam();
  parts.Add(RamUse::kSharedAndPinned,
            std::max(point.shared_bytes, std::min(pinned_bytes, unexplained_bytes)));
  if (!account.is_job_total && !process.info.forked()) {
    parts.Add(RamUse::kOthersShare, -point.others_bytes);
  }
  account.parts.Add(parts);
}

// Scales the parts whose use is wanted, so that together they have up to `bytes` less.
void Lessen(int64_t bytes, auto is_wanted, RamParts& parts) {
  RamParts wanted, others;
  for (RamPart& part : parts.Sorted()) {
    (is_wanted(part.use) ? wanted : others).Add(part.use, std::move(part.holder));
  }
  const int64_t wanted_bytes = wanted.BytesInRam();
  if (bytes <= 0 || wanted_bytes <= 0) return;
  others.Add(wanted, 1 - static_cast<double>(std::min(bytes, wanted_bytes)) /
                             static_cast<double>(wanted_bytes));
  parts = std::move(others);
}

// A census is taken a little before or after the peak, so its parts may come to more or less. If
// they come to more, that is most likely copying that host.ram had not caught up with.
void MakePartsAddUp(RamAccount& account) {
  RamParts& parts = account.parts;
  const auto is_copied = [](RamUse use) { return use == RamUse::kCopied; };
  Lessen(parts.BytesInRam() - account.bytes, is_copied, parts);
  Lessen(parts.BytesInRam() - account.bytes, IsInRam, parts);
  parts.Add(RamUse::kRest, account.bytes - parts.BytesInRam());
}

// The host that a job total is of: that of the chosen process, or else the fullest.
absl::StatusOr<const HostReport*> ChooseHost(const Report& report, const Choice& choice,
                                             const ProcessReport& chosen) {
  const HostReport* best = nullptr;
  const bool is_named = choice.rank || choice.pid || !choice.step.empty();
  for (const HostReport& host : report.hosts) {
    if (!host.peaks.contains(kHostRam) || (is_named && host.name != chosen.info.host())) continue;
    if (best == nullptr || host.peaks.at(kHostRam).bytes > best->peaks.at(kHostRam).bytes) {
      best = &host;
    }
  }
  if (best != nullptr) return best;
  return absl::NotFoundError(
      "job.host.ram is not known, since some process lacks host.ram; try --series host.ram");
}

// Points the account's place at the step or the interval of its process that has the time.
void MoveTo(uint64_t time_ns, RamAccount& account) {
  bool has_earlier = false;
  bool has_later = false;
  StepSequence(*account.place.process).ForEach([&](const Step& step) {
    (step.start_ns <= time_ns ? has_earlier : has_later) = true;
    if (step.start_ns <= time_ns && time_ns <= step.end_ns) {
      account.step_of_total = std::make_shared<Step>(step);
    }
  });
  account.place.step = account.step_of_total.get();
  account.place.outside = !has_earlier ? kStartup : has_later ? kBetween : kShutdown;
}

}  // namespace

void MallocFacts::Add(const trace::RamCensus& census) {
  if (!census.glibc()) return;
  glibc_bytes += static_cast<int64_t>(census.free_bytes());
  in_thread_arenas_bytes += static_cast<int64_t>(census.free_in_thread_arenas_bytes());
}

std::string RamAccount::name() const {
  return std::string(is_job_total ? kJobPrefix : "") + SeriesName(kHostRam);
}

bool IsRamSeries(const std::string& name) {
  return name == SeriesName(kHostRam) || name == std::string(kJobPrefix) + SeriesName(kHostRam);
}

absl::StatusOr<RamAccount> ChooseRamAccount(const Choice& choice, RamReader& reader,
                                            const ParallelRunner& runner) {
  const Report& report = reader.report();
  RamAccount account;
  account.is_job_total = choice.series.starts_with(kJobPrefix);
  ASSIGN_OR_RETURN(account.place, ChooseRamPeak(report, choice));
  std::vector<const ProcessReport*> processes = {account.place.process};
  TimeRange range{account.place.interval().start_ns, account.place.interval().end_ns};
  account.bytes = account.place.figures.peak;
  if (account.is_job_total) {
    ASSIGN_OR_RETURN(const HostReport* host, ChooseHost(report, choice, *account.place.process));
    processes.clear();
    for (const ProcessReport& process : report.processes) {
      if (process.info.host() != host->name || !process.peaks.contains(kHostRam)) continue;
      processes.push_back(&process);
    }
    if (choice.step.empty()) {
      range = {};
      account.bytes = host->peaks.at(kHostRam).bytes;
      account.place.process = *std::ranges::max_element(processes, {}, [](const auto* process) {
        return std::pair(!process->steps.empty(), process->PeakOf(kHostRam));
      });
    }
  }
  const std::vector<const RamHistory*> histories = reader.HistoriesOf(processes, runner);
  const RamPoint peak = PeakOfSum(histories, range);
  if (account.is_job_total) {
    if (!choice.step.empty()) account.bytes = peak.bytes;
    if (choice.step.empty()) MoveTo(peak.time_ns, account);
  }
  for (const RamHistory* history : histories) AddProcess(*history, peak.time_ns, reader, account);
  account.unseen_shared_bytes = std::max<int64_t>(
      account.unseen_shared_bytes - account.parts.BytesOf(RamUse::kSharedAndPinned), 0);
  MakePartsAddUp(account);
  return account;
}

int64_t NotableUntouchedBytes(const ProcessReport& process) {
  // A census may see a block just before it is filled, so the samples must bear it out.
  const int64_t heap_bytes = process.PeakOf(kHostHeap);
  const int64_t bytes = std::min(process.ram.untouched_heap_bytes, heap_bytes);
  const int64_t least_bytes = std::max(kNotableBytes, heap_bytes / 4);
  return std::min(bytes, heap_bytes - process.PeakOf(kHostRam)) >= least_bytes ? bytes : 0;
}

bool RamNeedsAnAccount(const Report& report) {
  const std::map<Series, SeriesPeak> totals = report.JobPeaks();
  if (!totals.contains(kHostRam) || report.narrowed_by_phase) return false;
  for (const HostReport& host : report.hosts) {
    // Each epoch may have new workers, so only processes that ran at the same time are added up.
    std::vector<std::pair<uint64_t, int64_t>> changes;
    for (const ProcessReport& process : report.processes) {
      const std::optional<TimeRange> life = process.Lifetime();
      if (!life || process.info.host() != host.name) continue;
      if (NotableUntouchedBytes(process) > 0) return true;
      const int64_t bytes = process.ram.copied_bytes + process.ram.free_bytes;
      changes.insert(changes.end(), {{life->start_ns, bytes}, {life->end_ns, -bytes}});
    }
    std::ranges::sort(changes);
    int64_t bytes = 0;
    for (const auto& [time_ns, change] : changes) {
      bytes += change;
      if (bytes >= std::max(2 * kNotableBytes, totals.at(kHostRam).bytes / 3)) return true;
    }
  }
  return false;
}

}  // namespace truepeak

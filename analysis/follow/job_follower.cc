#include "analysis/follow/job_follower.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/job/analyze.h"
#include "analysis/job/process_roles.h"
#include "analysis/job/python_arguments.h"
#include "analysis/job/ranks.h"
#include "analysis/read/process_key.h"
#include "base/fixed_string.h"

namespace truepeak {
namespace {

// The file name of the program; for Python, of the script or the module.
std::string ProgramName(const trace::Process& process) {
  if (process.argv().empty() || Basename(process.argv(0)).empty()) return "(unnamed)";
  const std::string_view program = Basename(process.argv(0));
  if (!program.starts_with("python")) return std::string(program);
  const std::vector<std::string> words(process.argv().begin() + 1, process.argv().end());
  const PythonArguments python = ParsePythonArguments(words);
  return std::string(Basename(python.program).empty() ? program : Basename(python.program));
}

}  // namespace

JobFollower::JobFollower(std::filesystem::path folder, FollowSettings settings)
    : settings_(std::move(settings)), new_traces_(std::move(folder)) {}

bool JobFollower::Update() {
  constexpr uint64_t kTimeForArrivalsNs = 100'000'000;
  // List new traces before updating the known processes. A process that ended before a new one
  // started is then seen to have ended, and the new process can take over its name.
  FindNewProcesses();
  bool is_done = true;
  std::set<ProcessKey> running;
  for (Entry& entry : entries_) {
    if (entry.follower->is_finished() && entry.follower->recent_peaks().empty()) continue;
    const bool parent_runs = running.contains(ParentKeyOf(entry.process()));
    is_done &= entry.follower->Update(new_traces_.run().names, parent_runs);
    if (!entry.follower->has_ended()) running.insert(KeyOf(entry.process()));
  }
  const uint64_t now_ns = settings_.now_ns();
  for (; !arrivals_.empty() && settings_.now_ns() < now_ns + kTimeForArrivalsNs;
       arrivals_.pop_front()) {
    is_done &= Admit(arrivals_.front());
  }
  for (Entry& entry : entries_) {
    entry.earlier_peaks.ForgetBefore(now_ns - std::min(now_ns, settings_.window_ns));
  }
  ForgetOldProcesses();
  return is_done && arrivals_.empty();
}

void JobFollower::FindNewProcesses() {
  if (new_traces_.NoticeNewRun()) {
    arrivals_.clear();
    entries_.clear();
    has_own_traces_ = false;
    foreign_count_ = forgotten_count_ = 0;
    forgotten_warnings_.clear();
  }
  for (NewTraces::Found& found : new_traces_.Poll(settings_.now_ns)) {
    has_own_traces_ |= SharesOurClock(found.process);
    arrivals_.push_back(std::move(found));
  }
  if (!has_own_traces_) return;
  foreign_count_ += std::erase_if(
      arrivals_, [](const NewTraces::Found& found) { return !SharesOurClock(found.process); });
  foreign_count_ +=
      std::erase_if(entries_, [](const Entry& entry) { return !SharesOurClock(entry.process()); });
}

bool JobFollower::Admit(const NewTraces::Found& found) {
  ++process_count_;
  Entry added{std::make_unique<ProcessFollower>(found.path, settings_), ProgramName(found.process),
              RankOf(found.process)};
  Entry* predecessor = nullptr;
  std::set<int> numbers;
  for (Entry& entry : entries_) {
    if (entry.number == 0 || entry.program != added.program || entry.rank != added.rank ||
        entry.process().host() != found.process.host()) {
      continue;
    }
    numbers.insert(entry.number);
    const bool came_before =
        entry.follower->has_ended() && entry.follower->end_ns() <= found.process.start_ns();
    if (came_before && (predecessor == nullptr || entry.number < predecessor->number)) {
      predecessor = &entry;
    }
  }
  while (numbers.contains(added.number)) ++added.number;
  if (predecessor != nullptr) {
    added.number = std::exchange(predecessor->number, 0);
    added.earlier_peaks = std::exchange(predecessor->earlier_peaks, {});
    added.earlier_peaks.Add(predecessor->follower->recent_peaks());
  }
  return entries_.emplace_back(std::move(added))
      .follower->Update(new_traces_.run().names, /*parent_runs=*/true);
}

// Limits how many ended processes are kept, since a job may run any number of short programs.
void JobFollower::ForgetOldProcesses() {
  constexpr size_t kOldNamesKept = 32;
  // The finished processes that `is_old` picks, except the `kept_count` most important: users of a
  // GPU first, then the largest, then the latest.
  const auto surplus = [&](size_t kept_count, auto is_old) {
    std::vector<Entry*> old;
    for (Entry& entry : entries_) {
      if (entry.follower->is_finished() && is_old(entry)) old.push_back(&entry);
    }
    if (old.size() <= kept_count) return std::vector<Entry*>();
    std::ranges::sort(old, std::greater(), [](const Entry* entry) {
      const ProcessReport& report = entry->follower->result().report;
      const int64_t bytes = Matters(report) ? HostBytes(report) : 0;
      return std::tuple(!report.devices.empty(), bytes, entry->follower->end_ns());
    });
    return std::vector(old.begin() + static_cast<ptrdiff_t>(kept_count), old.end());
  };
  const auto has_an_old_name = [](const Entry& entry) {
    const bool is_a_rank = entry.rank && !entry.follower->result().report.steps.empty();
    return entry.number != 0 && !is_a_rank && entry.follower->recent_peaks().empty() &&
           entry.earlier_peaks.empty();
  };
  for (Entry* entry : surplus(kOldNamesKept, has_an_old_name)) entry->number = 0;
  const auto is_nameless = [](const Entry& entry) { return entry.number == 0; };
  for (Entry* entry : surplus(settings_.nameless_kept, is_nameless)) Forget(*entry);
  std::erase_if(entries_, [](const Entry& entry) { return entry.follower == nullptr; });
}

// Drops an ended process. Its warnings, and those about programs that it started, stay in the job.
void JobFollower::Forget(Entry& entry) {
  constexpr int kKeptOfEachCode = 5;
  const ProcessResult& result = entry.follower->result();
  for (const auto& warnings :
       {result.warnings, FindUnrecorded({&result.launches, 1}, new_traces_.run())}) {
    for (const Warning& warning : warnings) {
      if (std::ranges::count(forgotten_warnings_, warning.code, &Warning::code) < kKeptOfEachCode &&
          std::ranges::count(forgotten_warnings_, warning.message, &Warning::message) == 0) {
        forgotten_warnings_.push_back(warning);
      }
    }
  }
  ++forgotten_count_;
  entry.follower = nullptr;
}

JobSnapshot JobFollower::Snapshot() {
  std::map<const TraceFile*, const Entry*> entries;
  std::vector<const TraceFile*> files;
  for (const Entry& entry : entries_) entries[files.emplace_back(&entry.follower->file())] = &entry;
  std::ranges::sort(files, {}, [](const TraceFile* file) { return OrderOf(file->process); });

  JobSnapshot job{{}, {}, process_count_, forgotten_count_, foreign_count_, settings_.window_ns};
  std::vector<HostResult> hosts;
  for (const std::vector<const TraceFile*>& of_host : GroupByHost(files)) {
    HostResult& host = hosts.emplace_back();
    for (const TraceFile* file : of_host) {
      const Entry& entry = *entries.at(file);
      host.processes.push_back(entry.follower->result());
      ProcessStatus& status = job.statuses.emplace_back(entry.follower->Status());
      status.name =
          entry.number > 1 ? absl::StrCat(entry.program, "#", entry.number) : entry.program;
      status.has_its_name = entry.number != 0;
      entry.earlier_peaks.RaiseOthers(status.recent_peaks);
    }
  }
  // While a job runs, its other ranks are most likely on other nodes, with followers of their own.
  new_traces_.run().whole_job = foreign_count_ == 0 && is_over();
  job.report = AssembleReport(std::move(hosts), new_traces_.run());
  std::ranges::copy(forgotten_warnings_, std::back_inserter(job.report.warnings));
  is_over() ? RefineGrowth(job.report, {}) : HoldBackEarlyWarnings(job.report.warnings);

  // Make the names unique: a program called "x#2" would collide with the second process of "x".
  std::set<std::tuple<std::string, std::optional<uint32_t>, std::string>> taken;
  for (size_t i = 0; const ProcessReport& process : job.report.processes) {
    ProcessStatus& status = job.statuses[i++];
    while (status.has_its_name &&
           !taken.emplace(process.info.host(), process.rank, status.name).second) {
      status.name += "#";
    }
  }
  return job;
}

// Hides warnings that may be premature. A trace that seems missing may not be written or listed
// yet, so its warning waits 2 s. An unseen NVTX range may still occur until the job ends.
void JobFollower::HoldBackEarlyWarnings(std::vector<Warning>& warnings) {
  constexpr uint64_t kWaitNs = 2'000'000'000;
  const uint64_t now_ns = settings_.now_ns();
  const std::map<std::string, uint64_t> earlier = std::exchange(absences_, {});
  std::erase_if(warnings, [&](const Warning& warning) {
    if (warning.Is("nvtx_range_unseen")) return true;
    if (!warning.Is("missing_trace") && !warning.Is("failed_to_start")) return false;
    const auto known = earlier.find(warning.message);
    const uint64_t due_ns = known != earlier.end() ? known->second : now_ns + kWaitNs;
    absences_[warning.message] = due_ns;
    return new_traces_.complete_at_ns() < due_ns;
  });
}

bool JobFollower::is_over() const {
  const auto is_finished = [](const Entry& entry) { return entry.follower->is_finished(); };
  return (!entries_.empty() || !new_traces_.run().warnings.empty()) && arrivals_.empty() &&
         !new_traces_.is_waiting() && std::ranges::all_of(entries_, is_finished);
}

}  // namespace truepeak

#include "analysis/analyze.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <memory>
#include <queue>
#include <span>

#include "absl/strings/str_cat.h"
#include "analysis/process_analysis.h"
#include "analysis/process_roles.h"

namespace truepeak {
namespace {

// Interleaves the processes by time. Each is opened when it starts and dropped when it ends.
std::vector<ProcessReport> ReplayTogether(std::span<Launches> processes, JobTotals& totals,
                                          NvtxNames& nvtx_names, std::vector<Warning>& warnings) {
  using Turn = std::pair<uint64_t, size_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  for (size_t i = 0; i < processes.size(); ++i) {
    turns.emplace(processes[i].file->process.start_ns(), i);
  }
  std::vector<std::unique_ptr<ProcessAnalysis>> open(processes.size());
  std::vector<ProcessReport> reports(processes.size());
  while (!turns.empty()) {
    const size_t i = turns.top().second;
    turns.pop();
    if (open[i] == nullptr) {
      open[i] =
          std::make_unique<ProcessAnalysis>(*processes[i].file, processes[i], totals, nvtx_names);
    }
    if (open[i]->RunUntil(turns.empty() ? UINT64_MAX : turns.top().first)) {
      reports[i] = open[i]->Finish(warnings);
      open[i] = nullptr;
    } else {
      turns.emplace(open[i]->next_ns(), i);
    }
  }
  return reports;
}

HostReport SumHost(std::span<const ProcessReport> processes, const JobTotals& totals) {
  HostReport host{processes.front().info.host(), {}};
  for (const ProcessReport& process : processes) {
    for (const auto& [series, peak] : process.peaks) {
      if (!JobTotals::Sums(series)) continue;
      SeriesPeak& total = host.peaks[series];
      total = {totals.PeakOf(series), std::max(total.accuracy, peak.accuracy)};
    }
  }
  const auto lacks_heap = [](const ProcessReport& p) { return !p.peaks.contains(kHostHeap); };
  if (host.peaks.contains(kHostHeap) && std::ranges::any_of(processes, lacks_heap)) {
    host.peaks[kHostHeap].accuracy = Accuracy::kApproximate;
  }
  return host;
}

void AnalyzeHost(std::span<Launches> traces, const RunFiles& run, NvtxNames& nvtx_names,
                 Report& report) {
  JobTotals totals;
  std::vector<ProcessReport> processes =
      ReplayTogether(traces, totals, nvtx_names, report.warnings);
  std::ranges::move(FindUnrecorded(traces, run), std::back_inserter(report.warnings));
  AssignRoles(processes);
  report.hosts.push_back(SumHost(processes, totals));
  std::ranges::move(processes, std::back_inserter(report.processes));
}

// Two folders may hold different traces of one name.
void MakeIdsUnique(std::span<ProcessReport> processes, std::map<std::string, int>& uses) {
  std::map<std::string, std::string> renamed;
  for (ProcessReport& process : processes) {
    const int use = ++uses[process.id];
    if (use > 1) process.id = renamed[process.id] = absl::StrCat(process.id, "~", use);
    if (renamed.contains(process.works_for)) process.works_for = renamed[process.works_for];
  }
}

}  // namespace

Report Analyze(const RunFiles& run) {
  std::map<std::string, std::string> known_boots;
  for (const TraceFile& file : run.traces) {
    if (!file.process.boot_id().empty()) known_boots[file.process.host()] = file.process.boot_id();
  }
  std::map<std::pair<std::string, std::string>, std::vector<Launches>> hosts;
  for (const TraceFile& file : run.traces) {
    const trace::Process& process = file.process;
    const std::string& boot =
        process.boot_id().empty() ? known_boots[process.host()] : process.boot_id();
    hosts[{process.host(), boot}].emplace_back(file);
  }

  Report report;
  report.warnings = run.warnings;
  std::map<std::string, int> id_uses;
  NvtxNames nvtx_names;
  for (auto& [host, traces] : hosts) {
    AnalyzeHost(traces, run, nvtx_names, report);
    MakeIdsUnique(std::span(report.processes).last(traces.size()), id_uses);
  }
  if (const auto unseen = nvtx_names.WarningIfUnseen()) report.warnings.push_back(*unseen);
  return report;
}

}  // namespace truepeak

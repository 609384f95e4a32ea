#include "tools/html/process_list.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/model/statistics.h"
#include "tools/writers/process_table.h"

namespace truepeak::html {
namespace {

using Processes = std::vector<const ProcessReport*>;

constexpr size_t kMaxRows = 512;
constexpr size_t kMaxDetailedMains = 32;
constexpr size_t kMaxDetailedOthers = 16;

bool HasCharts(const ProcessReport& process) {
  return !process.peaks.empty() && process.Lifetime();
}

Processes WithWorkers(const Report& report) {
  std::map<std::string, Processes> workers;
  for (const ProcessReport& process : report.processes) {
    if (process.role == ProcessRole::kWorker || process.role == ProcessRole::kCompiler) {
      workers[process.works_for].push_back(&process);
    }
  }
  Processes order;
  for (const ProcessReport* process : InDisplayOrder(report)) {
    order.push_back(process);
    std::ranges::copy(workers[process->id], std::back_inserter(order));
    workers.erase(process->id);
  }
  for (const auto& [id, orphans] : workers) std::ranges::copy(orphans, std::back_inserter(order));
  return order;
}

}  // namespace

ProcessList ListProcesses(const Report& report, const ProcessReport* featured) {
  const Processes order = WithWorkers(report);
  Processes heaviest = order;
  std::ranges::stable_sort(heaviest, std::greater<>(), [&](const ProcessReport* process) {
    return std::tuple(process == featured,
                      process->role == ProcessRole::kMain && !process->peaks.empty(),
                      HeadlineWeight(process));
  });
  heaviest.resize(std::min(heaviest.size(), kMaxRows));

  std::map<const ProcessReport*, bool> detailed;
  size_t mains = 0;
  size_t others = 0;
  for (const ProcessReport* process : heaviest) {
    detailed[process] = HasCharts(*process) &&
                        (process->role == ProcessRole::kMain ? mains++ < kMaxDetailedMains
                                                             : others++ < kMaxDetailedOthers);
  }
  ProcessList list{{}, report.processes.size() - order.size(), order.size() - heaviest.size()};
  for (const ProcessReport* process : order) {
    if (detailed.contains(process)) list.listed.push_back({process, detailed[process]});
  }
  return list;
}

}  // namespace truepeak::html

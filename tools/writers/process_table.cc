#include "tools/writers/process_table.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "analysis/model/statistics.h"

namespace truepeak {
namespace {

using Processes = std::vector<const ProcessReport*>;
using Row = std::vector<std::string>;

Row RowOf(const std::string& label, const ProcessReport& process, Unit unit) {
  Row row = {label, "", "", "-", "", ""};
  if (const std::vector<Series> headline = HeadlineSeries(process); !headline.empty()) {
    const SeriesPeak& peak = process.peaks.at(headline.front());
    row[3] = FormatSize(peak.bytes, unit);
    row[4] = SeriesLabel(headline.front(), peak.accuracy);
  }
  return row;
}

Row MainRow(const ProcessReport& process, Unit unit) {
  const bool launcher = process.role == ProcessRole::kLauncher;
  Row row = RowOf(ProcessLabel(process), process, unit);
  if (process.rank && !launcher) row[1] = absl::StrCat(*process.rank);
  row[2] = launcher ? "launcher" : absl::StrCat(process.step_count());
  row[5] = EndLabel(process.end);
  return row;
}

Row RowOfLargest(const std::string& label, const Processes& processes, Unit unit) {
  return RowOf(label + (processes.size() > 1 ? ", the largest" : ""),
               **std::ranges::max_element(processes, {}, HeadlineWeight), unit);
}

Row WorkersRow(const Processes& workers, Unit unit) {
  Row row = RowOfLargest("  " + Count(workers.size(), "worker"), workers, unit);
  const size_t killed = std::ranges::count_if(
      workers, [](const ProcessReport* worker) { return worker->end.kind == ProcessEnd::kSignal; });
  if (killed > 0) row[5] = absl::StrCat(killed, " killed");
  return row;
}

void KeepHeaviest(Processes& processes, size_t count) {
  if (processes.size() <= count) return;
  Processes heaviest = processes;
  std::ranges::stable_sort(heaviest, std::greater<>(), HeadlineWeight);
  heaviest.resize(count);
  std::erase_if(processes,
                [&](auto* process) { return std::ranges::count(heaviest, process) == 0; });
}

}  // namespace

Processes InDisplayOrder(const Report& report) {
  Processes shown;
  for (const ProcessReport& process : report.processes) {
    if (process.role == ProcessRole::kMain || process.role == ProcessRole::kLauncher)
      shown.push_back(&process);
  }
  std::ranges::stable_sort(shown, {}, [](const ProcessReport* process) {
    return std::tuple(process->attempt, process->role == ProcessRole::kMain, process->rank);
  });
  return shown;
}

Table ProcessTable(const Report& report, Unit unit, size_t max_processes) {
  const char* peak = report.narrowed_by_phase ? "whole run" : "peak";
  Table table{"lrrrll", {{"process", "rank", "steps", peak, "series", "end"}}};
  if (report.processes.size() < 2) return table;
  std::map<std::string, Processes> workers;
  Processes compilers;
  size_t helpers = 0;
  for (const ProcessReport& process : report.processes) {
    if (process.role == ProcessRole::kWorker) workers[process.works_for].push_back(&process);
    if (process.role == ProcessRole::kCompiler) compilers.push_back(&process);
    if (process.role == ProcessRole::kHelper) ++helpers;
  }
  Processes shown = InDisplayOrder(report);
  const size_t all = shown.size();
  KeepHeaviest(shown, max_processes);
  for (const ProcessReport* process : shown) {
    table.rows.push_back(MainRow(*process, unit));
    if (workers.contains(process->id)) table.rows.push_back(WorkersRow(workers[process->id], unit));
  }
  if (all > shown.size()) table.rows.push_back({absl::StrCat(all - shown.size(), " smaller ones")});
  if (!compilers.empty()) {
    table.rows.push_back(RowOfLargest(Count(compilers.size(), "compiler"), compilers, unit));
  }
  if (helpers > 0) table.rows.push_back({Count(helpers, "small helper")});
  return table;
}

}  // namespace truepeak

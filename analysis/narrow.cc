#include "analysis/narrow.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace truepeak {
namespace {

template <typename Name, typename Names>
absl::Status NoSuch(const char* what, const Name& name, const Names& valid) {
  return absl::InvalidArgumentError(
      absl::StrCat("this run has no ", what, " '", name, "'; it has ",
                   valid.empty() ? "none" : absl::StrJoin(valid, ", ")));
}

template <typename Range, typename Value>
bool Has(const Range& range, const Value& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

absl::Status KeepRanks(const std::vector<uint32_t>& wanted, Report& report) {
  if (wanted.empty()) return absl::OkStatus();
  std::set<uint32_t> ranks;
  for (const ProcessReport& process : report.processes) {
    if (process.rank) ranks.insert(*process.rank);
  }
  for (const uint32_t rank : wanted) {
    if (!ranks.contains(rank)) return NoSuch("rank", rank, ranks);
  }
  std::erase_if(report.processes, [&](const ProcessReport& p) { return !Has(wanted, p.rank); });
  return absl::OkStatus();
}

absl::Status KeepPhases(const std::vector<std::string>& wanted, Report& report) {
  if (wanted.empty()) return absl::OkStatus();
  report.narrowed_by_phase = true;
  std::set<std::string> phases;
  for (ProcessReport& process : report.processes) {
    for (const Step& step : process.steps) phases.insert(step.phase);
    std::erase_if(process.steps, [&](const Step& step) { return !Has(wanted, step.phase); });
    for (size_t i = 0; i < kOutsideNames.size(); ++i) {
      if (process.outside[i]) phases.emplace(kOutsideNames[i]);
      if (!Has(wanted, kOutsideNames[i])) process.outside[i].reset();
    }
  }
  for (const std::string& phase : wanted) {
    if (!phases.contains(phase)) return NoSuch("phase", phase, phases);
  }
  return absl::OkStatus();
}

absl::Status KeepSeries(const std::vector<std::string>& wanted, Report& report) {
  if (wanted.empty()) return absl::OkStatus();
  std::set<Series> kept;
  const std::map<Series, Accuracy> measured = report.Accuracies();
  for (const std::string& pattern : wanted) {
    std::vector<std::string> others;
    for (const auto& [series, accuracy] : measured) {
      if (SeriesMatches(series, pattern)) {
        kept.insert(series);
      } else {
        others.push_back(SeriesName(series));
      }
    }
    if (others.size() == measured.size()) return NoSuch("series", pattern, others);
  }
  const auto dropped = [&](const auto& entry) { return !kept.contains(entry.first); };
  for (ProcessReport& process : report.processes) std::erase_if(process.peaks, dropped);
  for (HostReport& host : report.hosts) std::erase_if(host.peaks, dropped);
  return absl::OkStatus();
}

}  // namespace

absl::Status Narrow(const Selection& selection, Report& report) {
  absl::Status status = KeepRanks(selection.ranks, report);
  status.Update(KeepPhases(selection.phases, report));
  status.Update(KeepSeries(selection.series, report));
  return status;
}

}  // namespace truepeak

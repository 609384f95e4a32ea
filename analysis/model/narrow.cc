#include "analysis/model/narrow.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "analysis/aggregate/step_retention.h"
#include "analysis/model/status_macros.h"

namespace truepeak {
namespace {

absl::Status KeepRanks(const RankSet& wanted, Report& report) {
  if (wanted.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckRanks(wanted, report));
  std::erase_if(report.processes,
                [&](const ProcessReport& p) { return !p.rank || !wanted.Contains(*p.rank); });
  ExcuseMissingRanks(report);
  return absl::OkStatus();
}

std::set<std::string> PhaseNames(const Report& report) {
  std::set<std::string> phases;
  for (const ProcessReport& process : report.processes) {
    for (const Step& step : process.steps) phases.insert(step.phase);
    for (size_t i = 0; i < kOutsideNames.size(); ++i) {
      if (process.outside[i]) phases.emplace(kOutsideNames[i]);
    }
  }
  return phases;
}

absl::Status KeepPhases(const std::vector<std::string>& lists, Report& report) {
  if (lists.empty()) return absl::OkStatus();
  const std::set<std::string> phases = PhaseNames(report);
  const std::vector<std::string> wanted = SplitPhases(lists, phases);
  for (const std::string& name : wanted) {
    if (!phases.contains(name)) return NoSuch("phase", name, phases);
  }
  report.narrowed_by_phase = true;
  for (ProcessReport& process : report.processes) {
    KeepSteps(process,
              [&](const std::string& phase) { return absl::c_linear_search(wanted, phase); });
    for (size_t i = 0; i < kOutsideNames.size(); ++i) {
      if (!absl::c_linear_search(wanted, kOutsideNames[i])) process.outside[i].reset();
    }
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
  for (ProcessReport& process : report.processes) {
    std::erase_if(process.peaks, dropped);
    for (auto& [name, phase] : process.growth) {
      std::erase_if(phase.own, dropped);
      std::erase_if(phase.of_workers, dropped);
    }
    for (ScopeReport& scope : process.scopes) std::erase_if(scope.shares, dropped);
  }
  const auto dropped_on_cards = [&](const auto& entry) {
    return std::ranges::none_of(kept,
                                [&](Series series) { return IsOnDevice(series, entry.first); });
  };
  for (HostReport& host : report.hosts) {
    std::erase_if(host.peaks, dropped);
    for (CardReport& card : host.cards) std::erase_if(card.peaks, dropped_on_cards);
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> SplitPhases(const std::vector<std::string>& lists,
                                     const std::set<std::string>& known) {
  std::vector<std::string> phases;
  for (const std::string& list : lists) {
    std::vector<std::string> names = {list};
    if (!known.contains(list)) names = absl::StrSplit(list, ',');
    phases.insert(phases.end(), names.begin(), names.end());
  }
  return phases;
}

void ExcuseMissingRanks(Report& report) {
  std::erase_if(report.warnings, [](const Warning& one) { return one.Is("missing_rank"); });
}

absl::Status CheckRanks(const RankSet& wanted, const Report& report) {
  const RankSet ranks = report.Ranks();
  const RankSet absent = wanted.Without(ranks);
  if (absent.empty()) return absl::OkStatus();
  return NoSuch("rank", absent.Text(), std::array{ranks.empty() ? "none" : ranks.Text()});
}

absl::Status Narrow(const Selection& selection, Report& report) {
  absl::Status status = KeepRanks(selection.ranks, report);
  status.Update(KeepPhases(selection.phases, report));
  status.Update(KeepSeries(selection.series, report));
  return status;
}

}  // namespace truepeak

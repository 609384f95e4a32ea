#include "analysis/causes/choice.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "analysis/narrow.h"

namespace truepeak {
namespace {

using Processes = std::vector<const ProcessReport*>;

absl::Status Keep(Processes& processes, const char* what, std::optional<uint32_t> wanted,
                  auto value_of) {
  if (!wanted) return absl::OkStatus();
  std::set<uint32_t> valid;
  for (const ProcessReport* process : processes) {
    if (const std::optional<uint32_t> value = value_of(*process)) valid.insert(*value);
  }
  std::erase_if(processes,
                [&](const ProcessReport* process) { return value_of(*process) != wanted; });
  return processes.empty() ? NoSuch(what, *wanted, valid) : absl::OkStatus();
}

struct StepPattern {
  // Empty for any.
  std::string phase;
  std::optional<uint64_t> index;

  bool Matches(std::string_view name, std::optional<uint64_t> number) const {
    return phase.empty() || (name == phase && (!index || index == number));
  }
};

// By phase; 0 for the stretches outside steps.
std::map<std::string, uint64_t> CountSteps(const Processes& processes) {
  std::map<std::string, uint64_t> counts;
  for (const ProcessReport* process : processes) {
    for (const Step& step : process->steps)
      counts[step.phase] = std::max(counts[step.phase], step.index + 1);
    for (const Outside outside : {kStartup, kBetween, kShutdown}) {
      if (process->outside[outside]) counts[std::string(kOutsideNames[outside])] = 0;
    }
  }
  return counts;
}

absl::StatusOr<StepPattern> ParseStep(const std::string& text, const Processes& processes) {
  if (text.empty()) return StepPattern{};
  const std::map<std::string, uint64_t> counts = CountSteps(processes);
  // A phase's name may have a colon too.
  const size_t colon = text.rfind(':');
  if (uint64_t index = 0; colon != text.npos && absl::SimpleAtoi(text.substr(colon + 1), &index)) {
    const auto phase = counts.find(text.substr(0, colon));
    if (phase != counts.end() && index < phase->second) return StepPattern{phase->first, index};
  }
  if (counts.contains(text)) return StepPattern{text, std::nullopt};
  std::vector<std::string> valid;
  for (const auto& [phase, count] : counts) {
    valid.push_back(absl::StrCat(phase, count > 0 ? ":0" : ""));
    if (count > 1) absl::StrAppend(&valid.back(), " to ", phase, ":", count - 1);
  }
  return NoSuch("step", text, valid);
}

}  // namespace

absl::StatusOr<Processes> ChooseProcesses(const Report& report, const Choice& choice) {
  Processes processes;
  for (const ProcessReport& process : report.processes) {
    if (!process.peaks.empty()) processes.push_back(&process);
  }
  if (processes.empty()) return absl::NotFoundError("nothing was measured in this run");
  absl::Status status =
      Keep(processes, "rank", choice.rank, [](const ProcessReport& p) { return p.rank; });
  status.Update(
      Keep(processes, "pid", choice.pid, [](const ProcessReport& p) { return p.info.pid(); }));
  if (!status.ok()) return status;
  return processes;
}

absl::Status CheckSeries(const Processes& processes, const std::string& pattern) {
  if (pattern.empty()) return absl::OkStatus();
  std::set<Series> valid;
  for (const ProcessReport* process : processes) {
    for (const auto& [series, peak] : process->peaks) {
      if (SeriesMatches(series, pattern)) {
        if (!IsSampled(series)) return absl::OkStatus();
        return absl::InvalidArgumentError(
            absl::StrCat(pattern, " is sampled, and so has no holders; try ",
                         IsCuda(series) ? "cuda.used or cuda.driver" : "host.heap or host.mapped"));
      }
      if (!IsSampled(series)) valid.insert(series);
    }
  }
  std::vector<std::string> names;
  std::ranges::transform(valid, std::back_inserter(names), SeriesName);
  return NoSuch("series", pattern, names);
}

std::vector<Series> MatchingSeries(const ProcessReport& process, const std::string& pattern) {
  std::vector<Series> matching;
  if (pattern.empty()) {
    matching = HeadlineSeries(process);
  } else {
    for (const auto& [series, peak] : process.peaks) {
      if (SeriesMatches(series, pattern)) matching.push_back(series);
    }
  }
  std::erase_if(matching, [](Series series) { return IsSampled(series); });
  return matching;
}

absl::StatusOr<PeakLocation> ChoosePeak(const Report& report, const Choice& choice) {
  const absl::StatusOr<Processes> processes = ChooseProcesses(report, choice);
  if (!processes.ok()) return processes.status();
  if (absl::Status status = CheckSeries(*processes, choice.series); !status.ok()) return status;
  const absl::StatusOr<StepPattern> pattern = ParseStep(choice.step, *processes);
  if (!pattern.ok()) return pattern.status();

  const auto matches = [&](std::string_view phase, std::optional<uint64_t> index) {
    return pattern->Matches(phase, index);
  };
  std::optional<PeakLocation> best;
  for (const ProcessReport* process : *processes) {
    for (const Series series : MatchingSeries(*process, choice.series)) {
      const std::optional<PeakLocation> location = LocatePeak(*process, series, matches);
      if (location && (!best || Outranks(*location, *best))) best = location;
    }
  }
  if (!best) return absl::NotFoundError("no process has both that step and that series");
  return *best;
}

}  // namespace truepeak

#include "tools/html/step_data.h"

#include <algorithm>
#include <map>
#include <span>

#include "analysis/model/statistics.h"

namespace truepeak::html {
namespace {

using Steps = std::vector<const Step*>;

Steps AllSteps(const ProcessReport& process) {
  Steps steps;
  steps.reserve(process.steps.size());
  for (const Step& step : process.steps) steps.push_back(&step);
  return steps;
}

// Each phase is thinned by itself, so that a high phase cannot hide a spike in a low one. Very many
// phases are treated as one, or a program that gives each step its own phase would not be thinned.
std::vector<Phase> PhasesToThin(const ProcessReport& process) {
  constexpr size_t kMaxPhases = 32;
  std::vector<Phase> phases = PhasesOf(process);
  if (phases.size() > kMaxPhases) return {{"", AllSteps(process)}};
  return phases;
}

Steps HighestOfGroups(const ProcessReport& process, const std::vector<Series>& series,
                      size_t group_size) {
  Steps kept = {&process.steps.front(), &process.steps.back()};
  for (const Phase& phase : PhasesToThin(process)) {
    for (size_t first = 0; first < phase.steps.size(); first += group_size) {
      const auto group =
          std::span(phase.steps).subspan(first, std::min(group_size, phase.steps.size() - first));
      for (const Series one : series) {
        const auto peak = [one](const Step* step) { return step->Of(one).peak; };
        kept.push_back(*std::ranges::max_element(group, {}, peak));
      }
    }
  }
  std::ranges::sort(kept);
  kept.erase(std::unique(kept.begin(), kept.end()), kept.end());
  return kept;
}

template <typename Function>
std::string PackEach(const Steps& steps, Function value_of) {
  Column column;
  column.reserve(steps.size());
  for (const Step* step : steps) column.push_back(static_cast<int64_t>(value_of(*step)));
  return Pack(column);
}

Json FiguresOf(const Steps& steps, Series series) {
  const auto knows = [series](const Step* step) { return step->Knows(series); };
  return {{"knownFrom", std::ranges::find_if(steps, knows) - steps.begin()},
          {"peak", PackEach(steps, [series](const Step& step) { return step.Of(series).peak; })},
          {"end", PackEach(steps, [series](const Step& step) { return step.Of(series).end; })}};
}

// Numbers texts in the order of their first use.
struct DistinctTexts {
  size_t NumberOf(const std::string& text) {
    const auto [entry, is_new] = numbers.try_emplace(text, texts.size());
    if (is_new) texts.push_back(PageText(text));
    return entry->second;
  }

  std::map<std::string_view, size_t> numbers;
  std::vector<std::string> texts;
};

Json Encode(const ProcessReport& process, const Steps& steps, const std::vector<Series>& series) {
  DistinctTexts phases, batches;
  const uint64_t origin_ns = process.info.start_ns();
  const Json columns = {
      {"position", PackEach(steps, [&](const Step& s) { return &s - process.steps.data(); })},
      {"phase", PackEach(steps, [&](const Step& s) { return phases.NumberOf(s.phase); })},
      {"batch", PackEach(steps, [&](const Step& s) { return batches.NumberOf(s.batch); })},
      {"index", PackEach(steps, [](const Step& s) { return s.index; })},
      {"epoch", PackEach(steps, [](const Step& s) { return s.epoch.value_or(UINT64_MAX); })},
      {"startNs", PackEach(steps, [&](const Step& s) { return s.start_ns - origin_ns; })},
      {"durationNs", PackEach(steps, [](const Step& s) { return s.end_ns - s.start_ns; })},
      {"partial", PackEach(steps, [](const Step& s) { return s.partial; })},
      {"asynchronous", PackEach(steps, [](const Step& s) { return s.asynchronous; })}};
  Json figures = Json::object();
  for (const Series one : series) figures[SeriesName(one)] = FiguresOf(steps, one);
  return {{"total", process.steps.size()},
          {"phases", phases.texts},
          {"batches", batches.texts},
          {"columns", columns},
          {"figures", figures}};
}

Json GrowthOnThePage(const Growth* growth) {
  if (growth == nullptr || !growth->matters()) return nullptr;
  return {{"bytes", growth->bytes_per_step}, {"sawtooth", growth->sawtooth.has_value()}};
}

Json RowOf(const Phase& phase, const PhaseGrowth& growth, const std::vector<Series>& series) {
  Json figures = Json::object();
  for (const Series one : series) {
    const std::optional<PhaseStatistics> statistics = Summarize(phase, one);
    if (!statistics) continue;
    figures[SeriesName(one)] = {{"first", statistics->first},
                                {"median", statistics->median},
                                {"peak", statistics->max},
                                {"growth", GrowthOnThePage(growth.Find(one))}};
  }
  Json of_workers = Json::object();
  for (const Series one : growth.GrowingSeriesOfWorkers()) {
    of_workers[SeriesName(one)] = GrowthOnThePage(&growth.of_workers.at(one));
  }
  return {{"name", PageText(phase.name)},
          {"steps", phase.steps.size()},
          {"figures", figures},
          {"growthOfWorkers", of_workers}};
}

Json RowOf(const ProcessReport& process, size_t outside, const std::vector<Series>& series) {
  const Interval& interval = *process.outside[outside];
  Json figures = Json::object();
  for (const Series one : series) {
    if (interval.Knows(one)) figures[SeriesName(one)] = {{"peak", interval.Of(one).peak}};
  }
  return {{"name", kOutsideNames[outside]},
          {"startNs", interval.start_ns - process.info.start_ns()},
          {"endNs", interval.end_ns - process.info.start_ns()},
          {"figures", figures}};
}

}  // namespace

StepData StepsFor(const ProcessReport& process, const std::vector<Series>& series,
                  size_t budget_bytes) {
  StepData data{AllSteps(process), {}};
  for (size_t group_size = 1;;) {
    data.json = Encode(process, data.kept, series);
    data.json["groupSize"] = group_size;
    const size_t bytes = PageBytes(data.json);
    if (bytes <= budget_bytes || group_size >= process.steps.size()) return data;
    group_size *= std::max<size_t>(2, bytes / std::max<size_t>(budget_bytes, 1));
    data.kept = HighestOfGroups(process, series, group_size);
  }
}

Json PhasesFor(const ProcessReport& process, const std::vector<Series>& series,
               size_t budget_bytes) {
  constexpr size_t kMaxRows = 100;
  const std::vector<Phase> phases = PhasesOf(process);
  Json rows = Json::array();
  for (const Phase& phase : phases) {
    if (rows.size() == kMaxRows || PageBytes(rows) > budget_bytes) break;
    rows.push_back(RowOf(phase, process.GrowthIn(phase.name), series));
  }
  Json outside = Json::array();
  for (size_t i = 0; i < kOutsideNames.size(); ++i) {
    if (process.outside[i]) outside.push_back(RowOf(process, i, series));
  }
  return {{"rows", rows}, {"omitted", phases.size() - rows.size()}, {"outside", outside}};
}

}  // namespace truepeak::html

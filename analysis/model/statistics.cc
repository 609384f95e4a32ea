#include "analysis/model/statistics.h"

#include <algorithm>
#include <map>

namespace truepeak {
namespace {

void SortByPeak(const ProcessReport& process, std::vector<Series>& series) {
  std::ranges::stable_sort(series, std::greater(), [&](Series one) { return process.PeakOf(one); });
}

}  // namespace

int64_t Median(std::vector<int64_t> values) {
  const auto middle = values.begin() + static_cast<ptrdiff_t>(values.size() - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::vector<Series> HeadlineSeries(const ProcessReport& process) {
  std::vector<Series> headline;
  for (const auto& [series, peak] : process.peaks) {
    if (IsOnDevice(series, kUsed) && peak.bytes > 0) headline.push_back(series);
  }
  SortByPeak(process, headline);
  const bool trains_on_the_host = headline.empty() && process.PeakOf(kHostTensors) > 0;
  if (process.peaks.contains(kHostHeap)) headline.push_back(kHostHeap);
  if (trains_on_the_host) headline.push_back(kHostTensors);
  if (!headline.empty() || process.peaks.empty()) return headline;

  const Series first = process.peaks.begin()->first;
  for (const auto& [series, peak] : process.peaks) {
    if (series == first || (IsOnDevice(first) && IsOnDevice(series, KindOf(first)))) {
      headline.push_back(series);
    }
  }
  SortByPeak(process, headline);
  return headline;
}

std::pair<bool, int64_t> HeadlineWeight(const ProcessReport* process) {
  const std::vector<Series> headline = HeadlineSeries(*process);
  if (headline.empty()) return {};
  return {IsOnDevice(headline.front()), process->PeakOf(headline.front())};
}

std::optional<PeakLocation> LocatePeak(const ProcessReport& process, Series series,
                                       const IntervalFilter& wanted) {
  std::optional<PeakLocation> best;
  if (!process.peaks.contains(series)) return best;
  const auto consider = [&](const Interval& interval, const Step* step, Outside outside) {
    if (!interval.Knows(series) || (best && interval.Of(series).peak <= best->figures.peak)) return;
    best = {&process, series, interval.Of(series), step, outside};
  };
  for (const Step& step : process.steps) {
    if (!wanted || wanted(step.phase, step.index)) consider(step, &step, kStartup);
  }
  for (const Outside outside : {kStartup, kBetween, kShutdown}) {
    if (process.outside[outside] && (!wanted || wanted(kOutsideNames[outside], std::nullopt))) {
      consider(*process.outside[outside], nullptr, outside);
    }
  }
  return best;
}

bool Outranks(const PeakLocation& one, const PeakLocation& other) {
  const auto weight = [](const PeakLocation& location) {
    return std::tuple(!location.process->is_incidental(), IsOnDevice(location.series),
                      location.series == kHostHeap, location.figures.peak,
                      Precedence(location.process));
  };
  return weight(one) > weight(other);
}

std::optional<PeakLocation> LocateHeadline(const Report& report) {
  std::optional<PeakLocation> best;
  for (const ProcessReport& process : report.processes) {
    if (process.is_incidental()) continue;
    for (const Series series : HeadlineSeries(process)) {
      const std::optional<PeakLocation> location = LocatePeak(process, series);
      if (location && (!best || Outranks(*location, *best))) best = location;
    }
  }
  return best;
}

std::vector<Phase> PhasesOf(const Timeline& process) {
  std::vector<Phase> phases;
  std::map<std::string_view, size_t> positions;
  size_t position = 0;
  for (const Step& step : process.steps) {
    if (phases.empty() || phases[position].name != step.phase) {
      position = positions.try_emplace(step.phase, phases.size()).first->second;
      if (position == phases.size()) phases.push_back({step.phase, {}});
    }
    phases[position].steps.push_back(&step);
  }
  return phases;
}

void PhaseSummarizer::Add(const Step& step) {
  if (!step.Knows(series_)) return;
  const int64_t peak = step.Of(series_).peak;
  if (!statistics_) statistics_ = {.first = peak, .max = peak};
  statistics_->max = std::max(statistics_->max, peak);
  if (!step.partial) whole_peaks_.push_back(peak);
}

std::optional<PhaseStatistics> PhaseSummarizer::Finish() && {
  if (!statistics_) return std::nullopt;
  statistics_->median = whole_peaks_.empty() ? statistics_->max : Median(std::move(whole_peaks_));
  return statistics_;
}

std::optional<PhaseStatistics> Summarize(const Phase& phase, Series series) {
  PhaseSummarizer summarizer(phase, series);
  for (const Step* step : phase.steps) summarizer.Add(*step);
  return std::move(summarizer).Finish();
}

}  // namespace truepeak

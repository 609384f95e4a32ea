#include "analysis/model/rank_spread.h"

#include <algorithm>
#include <tuple>

namespace truepeak {
namespace {

// The main processes that have a rank. Empty if the job has steps but none of these processes does,
// since their figures would then not describe the training.
std::vector<const ProcessReport*> RankedMains(const Report& report) {
  std::vector<const ProcessReport*> mains;
  for (const ProcessReport& process : report.processes) {
    if (process.rank && process.role == ProcessRole::kMain) mains.push_back(&process);
  }
  if (std::ranges::any_of(report.processes, &ProcessReport::step_count) &&
      std::ranges::none_of(mains, &ProcessReport::step_count)) {
    return {};
  }
  return mains;
}

class SpreadTable {
 public:
  void AddProcess(const ProcessReport& process, bool with_whole_run) {
    for (const auto& [series, peak] : process.peaks) {
      if (with_whole_run) Add(kWholeRun, 0, process, series, peak.bytes);
    }
    if (with_whole_run && process.steps.empty()) return;
    for (const Phase& phase : PhasesOf(process)) {
      const auto [entry, is_new] = phase_numbers_.try_emplace(phase.name, phases_.size());
      if (is_new) phases_.push_back(phase.name);
      for (const auto& [series, peak] : process.peaks) {
        std::optional<int64_t> highest;
        for (const Step* step : phase.steps) {
          if (step->Knows(series)) highest = std::max(highest, {step->Of(series).peak});
        }
        if (highest) Add(kPhase, entry->second, process, series, *highest);
      }
    }
    for (size_t i = 0; i < kOutsideNames.size(); ++i) {
      const std::optional<Interval>& interval = process.outside[i];
      for (const auto& [series, peak] : process.peaks) {
        if (!interval || !interval->Knows(series)) continue;
        Add(kOutside, i, process, series, interval->Of(series).peak);
      }
    }
  }

  std::vector<SeriesSpread> Rows() const {
    std::vector<SeriesSpread> rows;
    for (const auto& [key, cell] : cells_) {
      const std::optional<Spread> spread = cell.figures.ToSpread();
      if (!spread) continue;
      const auto [part, number, series] = key;
      std::optional<std::string> phase;
      if (part != kWholeRun) phase = part == kPhase ? phases_[number] : kOutsideNames[number];
      rows.push_back({*spread, phase, NameOnAnyDevice(series), cell.accuracy});
    }
    return rows;
  }

 private:
  enum Part : uint8_t { kWholeRun, kPhase, kOutside };

  struct Cell {
    RankFigures figures;
    Accuracy accuracy = Accuracy::kExact;
  };

  void Add(Part part, size_t number, const ProcessReport& process, Series series, int64_t bytes) {
    // Skip cudaN.free: its peak says nothing about which rank came closest to running out.
    if (IsOnDevice(series, kFree)) return;
    Cell& cell =
        cells_[{part, number, IsOnDevice(series) ? DeviceSeries(0, KindOf(series)) : series}];
    cell.figures.Add(process, bytes);
    cell.accuracy = std::max(cell.accuracy, process.peaks.at(series).accuracy);
  }

  std::vector<std::string> phases_;  // In order of first appearance.
  std::map<std::string, size_t> phase_numbers_;
  std::map<std::tuple<Part, size_t, Series>, Cell> cells_;
};

}  // namespace

void RankFigures::Add(const ProcessReport& process, int64_t bytes) {
  if (!process.rank || process.role == ProcessRole::kLauncher) return;
  int64_t& highest = by_rank_.try_emplace(*process.rank, bytes).first->second;
  highest = std::max(highest, bytes);
}

std::optional<Spread> RankFigures::ToSpread() const {
  if (by_rank_.size() < 2) return std::nullopt;
  std::vector<int64_t> values;
  values.reserve(by_rank_.size());
  for (const auto& [rank, bytes] : by_rank_) values.push_back(bytes);
  const auto worst = std::ranges::max_element(by_rank_, {}, [](auto& one) { return one.second; });
  return Spread{values.size(), std::ranges::min(values), Median(values), worst->second,
                worst->first};
}

std::vector<SeriesSpread> SpreadsOf(const Report& report) {
  SpreadTable table;
  for (const ProcessReport* process : RankedMains(report)) {
    table.AddProcess(*process, /*with_whole_run=*/!report.narrowed_by_phase);
  }
  return table.Rows();
}

std::optional<Spread> SpreadOf(const Report& report, const std::string& series,
                               const IntervalFilter& wanted) {
  RankFigures figures;
  for (const ProcessReport* process : RankedMains(report)) {
    for (const auto& [one, peak] : process->peaks) {
      if (!SeriesMatches(one, series)) continue;
      if (const std::optional<PeakLocation> location = LocatePeak(*process, one, wanted)) {
        figures.Add(*process, location->figures.peak);
      }
    }
  }
  return figures.ToSpread();
}

}  // namespace truepeak

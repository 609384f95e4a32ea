#include "analysis/gate/job_figures.h"

#include <algorithm>
#include <map>
#include <vector>

#include "analysis/job/job_totals.h"

namespace truepeak::gate {
namespace {

// A process's start, which adds its peak to the sum of peaks, or its end, which subtracts it.
struct Arrival {
  uint64_t time_ns = 0;
  int processes = 0;
  int64_t bytes = 0;

  auto operator<=>(const Arrival&) const = default;
};

// The starts and ends of the processes that have the series `pattern`, by host and card.
std::map<std::string, std::vector<Arrival>> ArrivalsOf(const Report& report,
                                                       const std::string& pattern) {
  std::map<std::string, std::vector<Arrival>> all;
  for (const ProcessReport& process : report.processes) {
    const std::optional<TimeRange> life = process.Lifetime();
    if (!life || process.role == ProcessRole::kCompiler) continue;
    for (const auto& [series, peak] : process.peaks) {
      if (!SeriesMatches(series, pattern)) continue;
      const auto device = process.devices.find(OrdinalOf(series));
      const bool on_a_card = IsOnDevice(series) && device != process.devices.end();
      std::vector<Arrival>& arrivals =
          all[process.info.host() + (on_a_card ? device->second.uuid : "")];
      const int count =
          peak.bytes > 0 && (process.role != ProcessRole::kHelper || series == kHostShared) ? 1 : 0;
      arrivals.push_back({life->start_ns, count, peak.bytes});
      arrivals.push_back({std::max(life->end_ns, life->start_ns + 1), -count, -peak.bytes});
    }
  }
  return all;
}

std::optional<SeriesPeak> TotalOf(const Report& report, const std::string& pattern) {
  for (const auto& [series, peak] : report.JobPeaks()) {
    if (SeriesMatches(series, pattern)) return peak;
  }
  for (const auto& [kind, peak] : report.CardPeaks()) {
    if (NameOnAnyDevice(DeviceSeries(0, kind)) == pattern) return peak;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Figure> MeasureJobTotal(const Report& report, const std::string& name) {
  const std::string pattern = name.substr(kJobPrefix.size());
  const std::optional<SeriesPeak> total = TotalOf(report, pattern);
  if (!total) return std::nullopt;
  Figure figure;
  figure.subject = {Kind::kRun, "", name};
  for (auto& [place, arrivals] : ArrivalsOf(report, pattern)) {
    std::ranges::sort(arrivals);
    Arrival present;
    for (const Arrival& arrival : arrivals) {
      present.bytes += arrival.bytes;
      present.processes += arrival.processes;
      figure.sum_of_peaks_bytes = std::max(figure.sum_of_peaks_bytes, present.bytes);
      figure.processes = std::max<int64_t>(figure.processes, present.processes);
    }
  }
  // `total` includes compilers and unselected ranks, so cap it at the sum of the others' peaks.
  figure.bytes = std::min(total->bytes, figure.sum_of_peaks_bytes);
  const bool is_a_bound = figure.bytes < total->bytes && figure.processes > 1;
  figure.accuracy =
      std::max(total->accuracy, is_a_bound ? Accuracy::kApproximate : Accuracy::kExact);
  return figure;
}

}  // namespace truepeak::gate

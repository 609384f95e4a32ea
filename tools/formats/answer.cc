#include "tools/formats/answer.h"

#include <algorithm>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/formats/spread.h"

namespace truepeak {
namespace {

bool HasSeveralProcesses(const Report& report) {
  const auto matters = [](const ProcessReport& process) { return process.role != Role::kHelper; };
  return std::ranges::count_if(report.processes, matters) > 1;
}

std::string Parenthesized(const Report& report, const ProcessReport& process, const Step* step,
                          const char* otherwise) {
  std::vector<std::string> parts;
  if (process.rank) parts.push_back(absl::StrCat("rank ", *process.rank));
  if (process.role != Role::kMain || (!process.rank && HasSeveralProcesses(report))) {
    parts.push_back(absl::StrCat("pid ", process.info.pid()));
  }
  if (step != nullptr) {
    parts.push_back(absl::StrCat(step->phase, " step ", step->index));
    if (step->partial) parts.emplace_back("partial");
  } else if (otherwise != nullptr) {
    parts.emplace_back(otherwise);
  }
  return parts.empty() ? "" : absl::StrCat(" (", absl::StrJoin(parts, ", "), ")");
}

// Each function below gives one line, or "" if it has nothing to say.

std::string Reserved(const PeakLocation& peak, Unit unit) {
  if (!IsCuda(peak.series, kUsed)) return "";
  const uint32_t ordinal = OrdinalOf(peak.series);
  const Series reserved = CudaSeries(ordinal, kReserved);
  const int64_t bytes = peak.window().Of(reserved).peak;
  if (bytes == 0 || !peak.process->peaks.contains(reserved)) return "";
  std::string text = ", pool reserved " + FormatSize(bytes, unit);
  const auto device = peak.process->devices.find(ordinal);
  if (device != peak.process->devices.end() && device->second.total_bytes) {
    text += " of " + FormatSize(static_cast<int64_t>(*device->second.total_bytes), unit);
  }
  return text;
}

std::string EndSample(const PeakLocation& peak, Unit unit) {
  if (peak.step == nullptr || peak.step->partial) return "";
  return "a sample at the end of that step would have read " + FormatSize(peak.figures.end, unit);
}

std::string NvidiaSmi(const PeakLocation& peak, Unit unit) {
  if (!IsCuda(peak.series)) return "";
  const Series shown = CudaSeries(OrdinalOf(peak.series), kProcess);
  const Series rest = CudaSeries(OrdinalOf(peak.series), kUnattributed);
  const Window& window = peak.window();
  for (const Series series : {shown, rest}) {
    if (!peak.process->peaks.contains(series) || !window.Knows(series)) return "";
  }
  if (window.Of(shown).peak == 0) return "";
  return absl::StrCat("nvidia-smi showed up to ", FormatSize(window.Of(shown).peak, unit),
                      " (sampled), with ", FormatSize(window.Of(rest).peak, unit),
                      " for contexts and code");
}

std::string Managed(const PeakLocation& peak, Unit unit) {
  std::optional<Series> most;
  for (const auto& [series, figure] : peak.process->peaks) {
    if (IsCuda(series, kManaged) && figure.bytes > (most ? peak.process->PeakOf(*most) : 0)) {
      most = series;
    }
  }
  if (!most || IsCuda(peak.series, kManaged)) return "";
  const SeriesPeak& managed = peak.process->peaks.at(*most);
  return absl::StrCat("apart from that, unified memory reached ", FormatSize(managed.bytes, unit),
                      " of ", SeriesLabel(*most, managed.accuracy), ", in use or cached");
}

// Python's small objects, for one, never pass through malloc. Mappings alone prove nothing, since
// they may be untouched, and neither does RSS, which has the program's code.
std::string OutsideTheHeap(const PeakLocation& peak, Unit unit) {
  constexpr int64_t kNoticeableBytes = int64_t{256} << 20;
  const ProcessReport& process = *peak.process;
  const int64_t heap = process.PeakOf(kHostHeap), mapped = process.PeakOf(kHostMapped);
  const int64_t resident = process.PeakOf(kHostResident);
  if (peak.series != kHostHeap ||
      std::min(mapped, resident - heap) < std::max(heap, kNoticeableBytes)) {
    return "";
  }
  return absl::StrCat("more was outside the heap: host.mapped reached ", FormatSize(mapped, unit),
                      ", and RSS ", FormatSize(resident, unit), " (sampled)");
}

std::string OverRanks(const Report& report, const PeakLocation& peak, Unit unit) {
  const std::optional<Spread> spread = SpreadOf(report, NameOnAnyDevice(peak.series), nullptr);
  return spread ? SpreadLine(report, *spread, unit) : "";
}

std::string JobTotal(const Report& report, const PeakLocation& peak, Unit unit) {
  if (IsCuda(peak.series) && !HasSeveralProcesses(report)) return "";
  const std::map<Series, SeriesPeak> totals = report.JobPeaks();
  if (report.processes.size() < 2 || !totals.contains(kHostHeap)) return "";
  const SeriesPeak& total = totals.at(kHostHeap);
  return absl::StrCat("job total ", FormatSize(total.bytes, unit), " of ",
                      SeriesLabel(kHostHeap, total.accuracy), " at one moment",
                      report.narrowed_by_phase ? " of the whole run" : "", ", over all processes",
                      report.hosts.size() > 1 ? " of the fullest host" : "");
}

// Of the process with the peak if it has one, since another rank's may only be the aftermath.
std::string LastFailure(const Report& report, const ProcessReport& preferred, Unit unit) {
  const auto failed = [](const ProcessReport& process) { return !process.failures.empty(); };
  const auto other = std::ranges::find_if(report.processes, failed);
  if (other == report.processes.end()) return "";
  const ProcessReport& process = failed(preferred) ? preferred : *other;
  const FailedAllocation& last = process.failures.back();
  const auto size_bytes = static_cast<int64_t>(std::min<uint64_t>(last.size_bytes, INT64_MAX));
  std::string line = absl::StrCat("a request for ", FormatSize(size_bytes, unit), " of ",
                                  SeriesName(last.series), " failed");
  if (!last.phase.empty()) absl::StrAppend(&line, " in ", last.phase, " step ", last.index);
  if (&process != &preferred) {
    absl::StrAppend(&line, " (", process.rank ? absl::StrCat("rank ", *process.rank, ", ") : "",
                    "pid ", process.info.pid(), ")");
  }
  return line;
}

std::string Retries(const ProcessReport& process) {
  uint64_t retries = 0;
  for (const auto& [ordinal, device] : process.devices) {
    retries += device.allocation_retries.value_or(0);
  }
  if (retries == 0) return "";
  return absl::StrCat("PyTorch emptied its cache ", Count(retries, "time"), " to retry a request");
}

std::string AbnormalEnd(const ProcessReport& process) {
  const ProcessEnd& end = process.end;
  std::string line;
  // A pool of workers is ordinarily closed with SIGTERM.
  if (end.kind == ProcessEnd::kSignal && (process.role == Role::kMain || end.code != SIGTERM)) {
    line = "the process was " + EndLabel(end);
  } else if (end.kind == ProcessEnd::kExit && end.code != 0) {
    line = absl::StrCat("the process exited with code ", *end.code);
  }
  if (!line.empty() && !process.steps.empty() && process.steps.back().partial) {
    absl::StrAppend(&line, " in ", process.steps.back().phase, " step ",
                    process.steps.back().index);
  }
  return line;
}

}  // namespace

std::string Where(const Report& report, const ProcessReport& process, const Step* step) {
  return Parenthesized(report, process, step, nullptr);
}

std::string Where(const Report& report, const PeakLocation& peak) {
  constexpr const char* kPlaces[] = {"in startup", "between steps", "in shutdown"};
  const bool has_steps = !peak.process->steps.empty() || report.narrowed_by_phase;
  return Parenthesized(report, *peak.process, peak.step,
                       has_steps ? kPlaces[peak.outside] : nullptr);
}

Lines Remarked(const Report& report, const std::string& answer, std::vector<std::string> remarks) {
  if (!report.complete() && !report.missing_ranks.empty()) {
    remarks.insert(remarks.begin(),
                   absl::StrCat("INCOMPLETE: without ", report.missing_ranks.Phrase(),
                                ", so the job's peak may be higher"));
  }
  if (report.lost_events()) {
    remarks.insert(remarks.begin(), "INCOMPLETE: events were lost, so figures may be wrong");
  }
  Lines lines = {{"truepeak: " + answer}};
  for (const std::string& remark : remarks) {
    if (!remark.empty()) lines.lines.push_back("          " + remark);
  }
  return lines;
}

Lines Answer(const Report& report, const std::optional<PeakLocation>& peak, Unit unit) {
  if (!peak) return {{"truepeak: nothing was measured"}};
  const ProcessReport& process = *peak->process;
  return Remarked(report,
                  absl::StrCat("peak ", FormatSize(peak->figures.peak, unit), " of ",
                               SeriesLabel(peak->series, process.peaks.at(peak->series).accuracy),
                               Where(report, *peak), Reserved(*peak, unit)),
                  {
                      EndSample(*peak, unit),
                      NvidiaSmi(*peak, unit),
                      Managed(*peak, unit),
                      OutsideTheHeap(*peak, unit),
                      OverRanks(report, *peak, unit),
                      JobTotal(report, *peak, unit),
                      LastFailure(report, process, unit),
                      Retries(process),
                      AbnormalEnd(process),
                  });
}

}  // namespace truepeak

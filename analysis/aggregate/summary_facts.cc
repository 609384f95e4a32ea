#include "analysis/aggregate/summary_facts.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "analysis/job/cards.h"

namespace truepeak {
namespace {

struct TotalPart {
  const ProcessReport* process;
  Series series;
};

void QualifyTotal(std::span<const TotalPart> parts, bool reduced_together, SeriesPeak& total) {
  const bool is_sampled = total.accuracy == Accuracy::kSampled;
  size_t contributors = 0;
  for (const auto& [process, series] : parts) {
    const int64_t bytes = process->PeakOf(series);
    // The total is at least its largest part. It is exactly that only if there is no other part,
    // and not even then for host.shared, since one process may map a shared object twice.
    const bool is_unsure = bytes > 0 && (++contributors > 1 || series == kHostShared);
    total.RaiseTo({bytes, is_unsure ? Accuracy::kApproximate : Accuracy::kExact});
  }
  for (const auto& [process, series] : parts) {
    if (!reduced_together || !process->summary) continue;
    const std::map<Series, SeriesPeak>& stored = process->summary->host_peaks;
    if (const auto found = stored.find(series); found != stored.end()) total = found->second;
  }
  if (is_sampled) total.accuracy = Accuracy::kSampled;
}

}  // namespace

void NoteSummaryFact(uint64_t time_ns, const trace::Event& event,
                     std::optional<SummaryFacts>& facts) {
  if (event.has_summary_begin()) {
    // A trace that was reduced afterwards may have a second SummaryBegin: the recorder's own.
    if (!facts) facts.emplace().since_ns = time_ns;
    facts->cause = event.summary_begin().cause();
    facts->limit_bytes = event.summary_begin().limit_bytes();
  } else if (event.has_host_peak() && facts) {
    const trace::HostPeak& peak = event.host_peak();
    if (const std::optional<Series> series = SeriesStoredAs(peak.series())) {
      facts->host_peaks[*series] = {static_cast<int64_t>(peak.bytes()),
                                    peak.approximate() ? Accuracy::kApproximate : Accuracy::kExact};
    }
    facts->host_process_count = peak.process_count();
  }
}

std::string_view CauseName(trace::SummaryCause cause) {
  if (cause == trace::SIZE_LIMIT) return "size_limit";
  if (cause == trace::LITTLE_DISK_SPACE) return "little_disk_space";
  return cause == trace::REDUCED ? "reduced" : "requested";
}

void QualifyBySummary(ProcessReport& process, std::vector<Warning>& warnings) {
  if (!process.summary || process.summary->cause == trace::REDUCED) return;
  if (const auto heap = process.peaks.find(kHostHeap); heap != process.peaks.end()) {
    heap->second.accuracy = Accuracy::kApproximate;
  }
  const SummaryFacts& facts = *process.summary;
  if (facts.cause == trace::REQUESTED) return;
  const std::string reason = facts.cause == trace::SIZE_LIMIT
                                 ? absl::StrCat("the recording reached --max-size (",
                                                (facts.limit_bytes + (1 << 19)) >> 20, " MiB), and")
                                 : "little disk space was left, so the recording";
  const WarningCode code = facts.cause == trace::SIZE_LIMIT ? WarningCode("size_limit")
                                                            : WarningCode("little_disk_space");
  warnings.push_back({code, process.info.pid(),
                      absl::StrCat(reason,
                                   " carried on as a summary. Later steps have their peaks, but "
                                   "only some have their holders, and host.heap is an estimate")});
}

void QualifyBySummaries(std::span<const ProcessReport> processes, HostReport& host) {
  if (std::ranges::none_of(processes, [](auto& one) { return one.summary.has_value(); })) return;
  // An unrecorded process has no events and no summary trace, so it is skipped here.
  const bool reduced_together = std::ranges::all_of(processes, [&](const ProcessReport& one) {
    return one.summary ? one.summary->host_process_count == processes.size() : one.peaks.empty();
  });
  for (auto& [series, total] : host.peaks) {
    std::vector<TotalPart> parts;
    for (const ProcessReport& process : processes) parts.push_back({&process, series});
    QualifyTotal(parts, reduced_together, total);
  }
  for (CardReport& card : host.cards) {
    const std::vector<CardUser> users = UsersOf(card.uuid, processes);
    for (auto& [which, total] : card.peaks) {
      std::vector<TotalPart> parts;
      parts.reserve(users.size());
      for (const CardUser& user : users) parts.push_back({user.process, user.SeriesOf(which)});
      QualifyTotal(parts, reduced_together, total);
    }
  }
}

}  // namespace truepeak

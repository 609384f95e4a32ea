#include "analysis/explain/instant.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "analysis/model/status_macros.h"
#include "analysis/replay/details.h"

namespace truepeak {
namespace {

// Rounded down, so that the text is itself a time that can be asked for.
std::string SecondsOf(uint64_t ns) {
  return absl::StrFormat("%d.%03ds", ns / 1'000'000'000, ns / 1'000'000 % 1000);
}

absl::Status CheckRecorded(const ProcessReport& process, uint64_t elapsed_ns) {
  const auto since_start = [&](uint64_t ns) { return ns - std::min(ns, process.info.start_ns()); };
  if (const std::optional<SummaryFacts>& summary = process.summary) {
    const bool began_full =
        summary->cause == trace::SIZE_LIMIT || summary->cause == trace::LITTLE_DISK_SPACE;
    if (!began_full || elapsed_ns >= since_start(summary->since_ns)) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "--at needs a full recording, and the trace of pid %d is a summary%s; use --step",
          process.info.pid(),
          began_full ? " from " + SecondsOf(since_start(summary->since_ns)) + " on" : ""));
    }
  }
  const uint64_t length_ns = since_start(process.Lifetime().value_or(TimeRange{0, 0}).end_ns);
  if (elapsed_ns <= length_ns) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrFormat("that time is outside the run: pid %d was recorded from 0s to %s",
                      process.info.pid(), SecondsOf(length_ns)));
}

}  // namespace

absl::StatusOr<Instant> FindInstant(const Report& report, const Choice& choice,
                                    uint64_t elapsed_ns) {
  ASSIGN_OR_RETURN(const PeakLocation peak, ChoosePeak(report, choice));
  RETURN_IF_ERROR(CheckRecorded(*peak.process, elapsed_ns));
  const uint64_t time_ns = peak.process->info.start_ns() + elapsed_ns;
  Details details = ReplayDetails(
      *peak.process, {.moments = {{.series = peak.series, .time_ns = time_ns}}, .all_steps = true});
  Instant instant{.process = details.process,
                  .elapsed_ns = elapsed_ns,
                  .snapshot = std::move(details.snapshots.front())};
  const std::vector<Step>& steps = instant.process->steps;
  const auto next = std::ranges::upper_bound(steps, time_ns, {}, &Step::start_ns);
  if (next == steps.begin()) return instant;
  if (time_ns <= next[-1].end_ns) instant.step = &next[-1];
  instant.outside = next == steps.end() ? kShutdown : kBetween;
  return instant;
}

}  // namespace truepeak

#include "tools/writers/exit_report_cause.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/writers/answer.h"
#include "tools/writers/explanation.h"
#include "tools/writers/growth_explanation.h"

namespace truepeak {
namespace {

Lines List(const std::string& title, const std::vector<Holder>& holders) {
  constexpr size_t kSummaryHolders = 5;
  Lines list = {{title}};
  for (const Holder& holder : TopHolders(holders, kSummaryHolders)) {
    list.lines.push_back(
        absl::StrFormat("%12s  %s", FormatSize(holder.bytes, kAutoUnit), holder.label));
  }
  return list;
}

// The summary is of this launch alone, but the folder may hold other ranks too.
std::string RankOption(const ProcessReport& process) {
  return process.rank ? absl::StrCat(" --rank ", *process.rank) : "";
}

SummaryCause CauseOfPeak(const Report& report, Symbols& symbols) {
  const std::optional<PeakLocation> peak = LocateHeadline(report);
  if (!peak || IsSampled(peak->series) || peak->figures.peak == 0 ||
      peak->process->info.stacks() == trace::NO_STACKS)
    return {};
  Attribution attribution(*peak->process->file, symbols);
  const Step* step = peak->step;
  const std::string step_option =
      step != nullptr ? " --step " + ShellWord(absl::StrCat(step->phase, ":", step->index)) : "";
  return {{},
          {},
          {List("live at the peak", attribution.Group(TakeSnapshot(*peak), Grouping::kLine))},
          step_option + RankOption(*peak->process)};
}

SummaryCause CauseOfPeakOrFailure(const Report& report, Symbols& symbols) {
  if (!RanOutOfMemory(report)) return CauseOfPeak(report, symbols);
  const absl::StatusOr<OutOfMemory> failure = FindOutOfMemory(report, {});
  if (!failure.ok()) return CauseOfPeak(report, symbols);

  const ProcessReport& process = *failure->process;
  Attribution attribution(*process.file, symbols);
  SummaryCause cause = failure->carried_on ? CauseOfPeak(report, symbols) : SummaryCause{};
  cause.document.emplace_back(AccountOf(report, *failure, failure->Asker(attribution), kAutoUnit));
  if (!failure->carried_on && process.info.stacks() != trace::NO_STACKS &&
      failure->snapshot.bytes > 0) {
    cause.document.emplace_back(
        List("live at that moment", attribution.Group(failure->snapshot, Grouping::kLine)));
  }
  cause.explain_options = " --oom" + RankOption(process);
  return cause;
}

}  // namespace

SummaryCause SummarizeCause(const Report& report, Symbols& symbols) {
  SummaryCause cause = CauseOfPeakOrFailure(report, symbols);
  cause.answer = Answer(report, LocateHeadline(report), symbols, kAutoUnit);
  cause.growth = GrowthInBrief(report, symbols);
  return cause;
}

}  // namespace truepeak

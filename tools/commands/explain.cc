#include "analysis/job/analyze.h"
#include "tools/commands/commands.h"
#include "tools/terminal/progress_bar.h"
#include "tools/writers/explanation.h"
#include "tools/writers/formats.h"
#include "tools/writers/growth_explanation.h"

namespace truepeak {
namespace {

class Explainer {
 public:
  Explainer(const ExplainOptions& options, const Report& report, Symbols& symbols)
      : options_(options),
        report_(report),
        symbols_(symbols),
        style_{options.unit, options.top == 0 ? SIZE_MAX : options.top} {}

  absl::Status Peak() const {
    const absl::StatusOr<PeakLocation> peak = ChoosePeak(report_, options_.choice);
    if (!peak.ok()) return peak.status();
    Attribution attribution(*peak->process->file, symbols_, options_.library_frames);
    const std::vector<Holder> holders = attribution.Group(TakeSnapshot(*peak), options_.grouping);
    const std::optional<Spread> spread = SpreadOfChoice(report_, options_.choice, *peak);
    if (options_.json) {
      WritePeakJson(report_, *peak, spread, holders, std::cout);
    } else {
      Print(ExplainPeak(report_, *peak, spread, holders, style_), *peak->process, holders);
    }
    return absl::OkStatus();
  }

  absl::Status Growth(const ParallelRunner& runner) const {
    const absl::StatusOr<GrowthSum> sum = ChooseGrowth(report_, options_.choice);
    if (!sum.ok()) return sum.status();
    GrowerFinder finder(report_, symbols_, options_.grouping, options_.library_frames);
    const std::vector<GrowthAnswer> answers =
        AnswersOfGrowth(*sum, options_.choice, finder, runner);
    if (options_.json) {
      WriteGrowthJson(report_, answers, options_.choice, std::cout);
    } else {
      std::vector<Holder> holders;
      for (const Grower& grower : answers.front().growers) holders.push_back(grower.holder);
      Print(ExplainGrowth(report_, answers, options_.choice, style_), *sum->lead().process,
            holders);
    }
    return absl::OkStatus();
  }

  absl::Status OutOfMemory() const {
    const auto failure = FindOutOfMemory(report_, options_.choice);
    if (!failure.ok()) return failure.status();
    Attribution attribution(*failure->process->file, symbols_, options_.library_frames);
    const std::vector<Holder> holders = attribution.Group(failure->snapshot, options_.grouping);
    const Holder asker = failure->Asker(attribution);
    if (options_.json) {
      WriteOutOfMemoryJson(report_, *failure, asker, holders, std::cout);
    } else {
      Print(ExplainOutOfMemory(report_, *failure, asker, holders, style_), *failure->process,
            holders);
    }
    return absl::OkStatus();
  }

 private:
  static void Print(Document document, const ProcessReport& process,
                    const std::vector<Holder>& holders) {
    if (process.summary && holders.size() == 1 && holders.front().count == 0 &&
        !holders.front().stackless) {
      document.emplace_back(
          Lines{{"hint: a summary has the holders of each phase's three highest "
                 "peaks, of its steps 0 to 8, and of 16, 32, 64 and so on"}});
    } else if (!holders.empty() && holders.front().stackless) {
      document.emplace_back(
          Lines{{process.info.stacks() == trace::NO_STACKS
                     ? "hint: this run has no stacks; record it without --stacks none"
                 : process.summary
                     ? "hint: blocks under 64 KiB have no stack; a full recording with --stacks "
                       "all shows whose they are"
                     : "hint: blocks under 64 KiB have no stack; record with --stacks all to see "
                       "whose they are"}});
    }
    WriteText(document, std::cout);
  }

  const ExplainOptions& options_;
  const Report& report_;
  Symbols& symbols_;
  HolderStyle style_;
};

}  // namespace

int ExplainCommand(const ExplainOptions& options) {
  const ParallelRunner runner = RunnerOf(options.jobs);
  const absl::StatusOr<RunFiles> run = OpenRuns(options.runs, nullptr, runner);
  if (!run.ok()) return Refuse(run.status());
  Report report =
      Analyze(*run, runner, options.growth ? StepRetentionPolicy() : RetentionFor(options.choice));
  if (options.choice.rank || options.choice.pid) ExcuseMissingRanks(report);
  Symbols symbols(*run);
  report.warnings.insert(report.warnings.end(), symbols.warnings().begin(),
                         symbols.warnings().end());
  PrintWarnings(report.warnings);

  const Explainer explain(options, report, symbols);
  const absl::Status status = options.growth ? explain.Growth(runner)
                              : options.oom  ? explain.OutOfMemory()
                                             : explain.Peak();
  return status.ok() ? FinishOutput(std::cout, "the explanation") : Refuse(status);
}

}  // namespace truepeak

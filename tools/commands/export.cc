#include "analysis/explain/choice.h"
#include "analysis/job/analyze.h"
#include "tools/commands/commands.h"
#include "tools/io/output_files.h"
#include "tools/terminal/progress_bar.h"
#include "tools/writers/export/perfetto.h"
#include "tools/writers/export/pprof.h"
#include "tools/writers/export/tensorboard.h"

namespace truepeak {
namespace {

absl::Status WriteFile(const OutputFile& file) { return WriteFiles({&file, 1}); }

Choice ChoiceOf(const ExportOptions& options) {
  Choice choice{options.step, "", std::nullopt, options.pid};
  if (!options.selection.series.empty()) choice.series = options.selection.series.front();
  if (!options.selection.ranks.empty())
    choice.rank = options.selection.ranks.ranges().begin()->first;
  return choice;
}

absl::Status ExportPprof(const ExportOptions& options, const RunFiles& run, Report& report,
                         const RunClock& clock) {
  const absl::StatusOr<PeakLocation> peak = ChoosePeak(report, ChoiceOf(options));
  if (!peak.ok()) return peak.status();
  Symbols symbols(run);
  std::vector<Warning> warnings = symbols.warnings();
  if (peak->process->info.stacks() == trace::NO_STACKS) {
    warnings.push_back(
        {"no_stacks", std::nullopt, "this run has no stacks; record it without --stacks none"});
  }
  PrintWarnings(warnings);
  report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
  absl::StatusOr<std::string> profile = PprofProfile(report, *peak, clock, symbols);
  if (!profile.ok()) return profile.status();
  return WriteFile({options.output, *std::move(profile)});
}

absl::Status ExportTensorBoard(const std::filesystem::path& folder, const Report& report,
                               const RunClock& clock) {
  const absl::StatusOr<std::vector<OutputFile>> files = TensorBoardFiles(report, clock, folder);
  if (!files.ok()) return files.status();
  PrintWarnings(EarlierExports(folder, *files));
  return WriteFiles(*files);
}

absl::Status CheckUsage(const ExportOptions& options) {
  const Selection& selection = options.selection;
  if (options.format != "pprof") {
    if (!options.step.empty() || options.pid) {
      return absl::InvalidArgumentError(
          "--step and --pid are only for --to pprof; --phase and --rank narrow the other formats");
    }
  } else if (!selection.phases.empty()) {
    return absl::InvalidArgumentError("--to pprof takes a phase as --step PHASE, not --phase");
  } else if (selection.series.size() > 1 || selection.ranks.size() > 1) {
    return absl::InvalidArgumentError(
        "--to pprof shows one peak: give one --series and one --rank");
  }
  return CheckNotOfARun(options.output);
}

absl::Status Export(const ExportOptions& options) {
  if (absl::Status status = CheckUsage(options); !status.ok()) return status;
  const ParallelRunner runner = RunnerOf(options.jobs);
  const absl::StatusOr<RunFiles> run = OpenRuns(options.runs, nullptr, runner);
  if (!run.ok()) return run.status();
  Report report = Analyze(*run, runner, RetentionFor(ChoiceOf(options)));
  if (!options.selection.ranks.empty() || options.pid) ExcuseMissingRanks(report);
  PrintWarnings(report.warnings);
  const RunClock clock(report);
  if (options.format == "pprof") return ExportPprof(options, *run, report, clock);

  if (absl::Status status = Narrow(options.selection, report); !status.ok()) return status;
  if (options.format == "tensorboard") return ExportTensorBoard(options.output, report, clock);
  return WriteFile({options.output, PerfettoTrace(report, clock)});
}

}  // namespace

int ExportCommand(const ExportOptions& options) {
  const absl::Status status = Export(options);
  return status.ok() ? 0 : Refuse(status);
}

}  // namespace truepeak

#include "analysis/explain/choice.h"
#include "analysis/job/session.h"
#include "tools/commands/commands.h"
#include "tools/io/output_files.h"
#include "tools/terminal/progress_bar.h"
#include "tools/writers/export/perfetto.h"
#include "tools/writers/export/pprof.h"
#include "tools/writers/export/tensorboard.h"

namespace truepeak {
namespace {

struct ExportOptions {
  std::vector<std::filesystem::path> runs;
  std::string format;
  std::filesystem::path output;
  Selection selection;
  // `step` and `pid` are only for pprof.
  std::string step;
  std::optional<uint32_t> pid;
  uint32_t jobs = 0;
};

Choice ChoiceOf(const ExportOptions& options) {
  Choice choice{options.step, "", std::nullopt, options.pid};
  if (!options.selection.series.empty()) choice.series = options.selection.series.front();
  if (!options.selection.ranks.empty())
    choice.rank = options.selection.ranks.ranges().begin()->first;
  return choice;
}

absl::Status ExportPprof(const ExportOptions& options, Report& report, Symbols& symbols,
                         const RunClock& clock) {
  PrintWarnings(report.warnings);
  ASSIGN_OR_RETURN(const PeakLocation peak, ChoosePeak(report, ChoiceOf(options)));
  if (peak.process->info.stacks() == trace::NO_STACKS) {
    report.warnings.push_back(
        {"no_stacks", std::nullopt, "this run has no stacks; record it without --stacks none"});
    PrintWarnings({report.warnings.back()});
  }
  ASSIGN_OR_RETURN(std::string profile, PprofProfile(report, peak, clock, symbols));
  return WriteFile({options.output, std::move(profile)});
}

absl::Status ExportTensorBoard(const std::filesystem::path& folder, const Report& report,
                               const RunClock& clock) {
  ASSIGN_OR_RETURN(const std::vector<OutputFile> files, TensorBoardFiles(report, clock, folder));
  PrintWarnings(EarlierExports(folder, files));
  return WriteFiles(files);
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
  RETURN_IF_ERROR(CheckUsage(options));
  ASSIGN_OR_RETURN(const auto session, Session::Open(options.runs, RunnerOf(options.jobs),
                                                     RetentionFor(ChoiceOf(options))));
  Report& report = session->report();
  if (!options.selection.ranks.empty() || options.pid) ExcuseMissingRanks(report);
  const RunClock clock(report);
  if (options.format == "pprof") return ExportPprof(options, report, session->symbols(), clock);

  PrintWarnings(report.warnings);
  RETURN_IF_ERROR(Narrow(options.selection, report));
  if (options.format == "tensorboard") return ExportTensorBoard(options.output, report, clock);
  return WriteFile({options.output, PerfettoTrace(report, clock)});
}

}  // namespace

Subcommand AddExport(CLI::App& app) {
  const auto options = std::make_shared<ExportOptions>();
  CLI::App& command =
      *app.add_subcommand("export", "Write a run for Perfetto, pprof or TensorBoard");
  AddRuns(command, options->runs);
  command.add_option("--to", options->format, "The viewer")
      ->required()
      ->check(CLI::IsMember({"perfetto", "pprof", "tensorboard"}));
  AddValue(command, "-o,--output", options->output, "PATH",
           "The file, or for TensorBoard the folder")
      ->required();
  AddSelection(command, options->selection);
  AddValue(command, "--step", options->step, "PHASE:N",
           "For pprof: the peak of this step, or of this phase");
  AddNumber(command, "--pid", options->pid, "PID", "For pprof: the peak of this process");
  AddJobs(command, options->jobs);
  command.footer(R"(
Formats:
  perfetto      a file: every series over time, with the steps; open it in Perfetto's UI
  pprof         a file: what was live at one peak, by default the run's headline
  tensorboard   a folder: each step's peak and end, with a run for each rank

Examples:
  truepeak export truepeak-run --to perfetto -o memory.pftrace
  truepeak export truepeak-run --to pprof --step train:37 -o peak.pb.gz
  truepeak export truepeak-run --to tensorboard --series cuda.used -o logs/memory)");
  return {&command, [options] { return ExitCodeOf(Export(*options)); }};
}

}  // namespace truepeak

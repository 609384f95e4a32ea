#include <algorithm>
#include <iterator>
#include <optional>
#include <sstream>

#include "analysis/job/session.h"
#include "tools/commands/commands.h"
#include "tools/html/html.h"
#include "tools/io/output_files.h"
#include "tools/terminal/progress_bar.h"
#include "tools/writers/formats.h"
#include "tools/writers/overview.h"

namespace truepeak {
namespace {

struct ReportOptions {
  std::vector<std::filesystem::path> runs;
  // If `format` is empty, the extension of `output` decides.
  std::string format;
  std::filesystem::path output;
  Selection selection;
  Unit unit = kAutoUnit;
  bool no_steps = false;
  uint32_t jobs = 0;
};

// With more ranks than this, the text report leaves out single steps, and fits on one screen.
constexpr size_t kMostRanksInFull = 8;

std::string FormatOf(const ReportOptions& options) {
  if (!options.format.empty()) return options.format;
  const std::filesystem::path extension = options.output.extension();
  if (extension == ".json") return "json";
  if (extension == ".csv") return "csv";
  if (extension == ".html" || extension == ".htm") return "html";
  return extension == ".md" ? "markdown" : "text";
}

void Write(Session& session, const ReportOptions& options, std::ostream& out) {
  const Report& report = session.report();
  const std::string format = FormatOf(options);
  if (format == "html") {
    return WriteHtml(report, session.symbols(), {options.runs, options.selection, options.unit},
                     out);
  }
  if (format == "json") return WriteJson(report, /*with_steps=*/!options.no_steps, out);
  if (format == "csv") return WriteCsv(report, options.unit, out);
  const bool every_series = !options.selection.series.empty();
  const Document document =
      options.no_steps || report.Ranks().size() > kMostRanksInFull
          ? BriefOverview(report, session.symbols(), options.unit, every_series)
          : FullOverview(report, session.symbols(), options.unit, every_series);
  format == "markdown" ? WriteMarkdown(document, out) : WriteText(document, out);
}

absl::StatusOr<int> ReportCommand(const ReportOptions& options) {
  if (HasNameOfARunFile(options.output)) {
    return absl::InvalidArgumentError("-o names the report to write, and " +
                                      options.output.string() + " is a trace's name");
  }
  if (options.no_steps && (FormatOf(options) == "csv" || FormatOf(options) == "html")) {
    return absl::InvalidArgumentError("--no-steps is only for text, Markdown and JSON");
  }
  ASSIGN_OR_RETURN(const auto session, Session::Open(options.runs, RunnerOf(options.jobs)));
  Report& report = session->report();
  RETURN_IF_ERROR(Narrow(options.selection, report));
  // JSON and CSV name no code, so warnings about symbols are not theirs.
  if (FormatOf(options) != "json" && FormatOf(options) != "csv") session->symbols();

  // Text on the terminal shows the warnings itself.
  if (FormatOf(options) != "text" || !options.output.empty() || isatty(STDOUT_FILENO) == 0) {
    PrintWarnings(report.warnings);
  }
  if (options.output.empty()) {
    Write(*session, options, std::cout);
    return FinishOutput(std::cout, "the report");
  }
  std::ostringstream contents;
  Write(*session, options, contents);
  return ExitCodeOf(WriteFile({options.output, std::move(contents).str()}));
}

}  // namespace

Subcommand AddReport(CLI::App& app) {
  const auto options = std::make_shared<ReportOptions>();
  CLI::App& command = *app.add_subcommand("report", "Print the peaks of every step of a run");
  AddRuns(command, options->runs);
  command.add_option("--format", options->format, "By default text, or as -o's extension says")
      ->check(CLI::IsMember({"text", "json", "csv", "markdown", "html"}));
  AddValue(command, "-o,--output", options->output, "FILE", "Write to a file");
  AddSelection(command, options->selection);
  AddUnit(command, options->unit);
  command.add_flag("--no-steps", options->no_steps,
                   "Leave out the single steps, as text does for more than 8 ranks");
  AddJobs(command, options->jobs);
  command.footer(R"(
Examples:
  truepeak report truepeak-run
  truepeak report truepeak-run --phase train --series host.heap --unit MiB
  truepeak report truepeak-run --format json | jq .job.peaks
  truepeak report node1/ node2/ --rank 3 -o rank3.csv)");
  return {&command, [options] { return ReportCommand(*options); }};
}

}  // namespace truepeak

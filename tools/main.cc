// The command line. It is all in one file because CLI11 is slow to compile.

#include <malloc.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <span>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/amounts.h"
#include "tools/commands/commands.h"
#include "tools/commands/examples.h"

// Tells a preloaded recorder to leave this process alone; see interpose/recorder/recorder.cc.
extern "C" __attribute__((used)) const int truepeak_never_record = 1;

namespace truepeak {
namespace {

// An unset shell variable must not pass for the default, or for rank 0.
std::string NotEmpty(const std::string& value) { return value.empty() ? "the value is empty" : ""; }

std::string KnownStepSource(const std::string& value) {
  const bool names_a_range = value.starts_with("nvtx:") && value != "nvtx:";
  if (value == "auto" || value == "none" || names_a_range) return "";
  if (!value.starts_with(kClockStepsPrefix)) {
    return "'" + value + "' is not one of auto, none, nvtx:NAME and every:DURATION";
  }
  if (ParseStepInterval(value)) return "";
  return "'" + value + "' needs a duration from 10ms to 365d, such as 500ms, 30s, 5m or 1h";
}

std::string KnownSizeLimit(const std::string& value) {
  if (ParseSizeLimit(value)) return "";
  return "'" + value + "' is neither none nor a size of at least 1MiB, such as 500MiB or 10GB";
}

// CLI11 would read a padded number, such as 010, as octal.
std::string AsDecimal(std::string value) {
  while (value.size() > 1 && value.front() == '0') value.erase(0, 1);
  return value;
}

absl::Status CheckCommandName(CLI::App& app, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (word.starts_with('-') || std::ranges::count(names, word) != 0) return absl::OkStatus();
  return absl::InvalidArgumentError("there is no command '" + word + "'; the commands are " +
                                    absl::StrJoin(names, ", ") +
                                    ". To record a program: truepeak run -- CMD...");
}

CLI::App* AddRun(CLI::App& app, RunOptions& options) {
  CLI::App* run =
      app.add_subcommand("run", "Record a command and all that it starts, then print a summary");
  run->add_option("-o,--output", options.output,
                  "Folder for the traces; by default a new truepeak-run[-N]")
      ->check(NotEmpty)
      ->type_name("RUN");
  run->add_flag("-q,--quiet", options.quiet, "Print no summary");
  run->add_option("--run-id", options.run_id,
                  "Lets commands with the same id share a folder; by default the launcher's job")
      ->envname("TRUEPEAK_RUN_ID")
      ->type_name("ID");
  run->add_option(
         "--steps", options.steps,
         "auto: find the steps of PyTorch, JAX, Keras and trainers; none: only explicit markers; "
         "nvtx:NAME: each NVTX range of that name is a step; every:30s: a step by the clock")
      ->envname("TRUEPEAK_STEPS")
      ->check(KnownStepSource)
      ->type_name("auto|none|nvtx:NAME|every:DURATION");
  run->add_option("--stacks", options.stacks,
                  "Which blocks get a stack. large: device and pool blocks, and host blocks of "
                  "64 KiB or more. Every block is counted either way")
      ->envname("TRUEPEAK_STACKS")
      ->check(CLI::IsMember({"none", "large", "all"}).description(""))
      ->type_name("none|large|all");
  run->add_flag("--summary", options.summary,
                "For runs of days: keep each step's figures and the holders of the highest peaks, "
                "and no timeline")
      ->envname("TRUEPEAK_SUMMARY");
  run->add_option("--max-size", options.max_size,
                  "Carry on as a summary once a host's traces have this size; by default 2GiB")
      ->envname("TRUEPEAK_MAX_SIZE")
      ->check(KnownSizeLimit)
      ->type_name("SIZE|none");
  run->add_flag("--sync-steps", options.sync_steps,
                "Wait for queued work at each step's end (for JAX); this can lower the peak")
      ->envname("TRUEPEAK_SYNC_STEPS");
  run->add_flag("--cupti", options.cupti,
                "Add CUPTI's records; this takes the slot that torch.profiler needs")
      ->envname("TRUEPEAK_CUPTI");
  return run->prefix_command()->footer(kRunExamples);
}

void AddRuns(CLI::App& command, std::vector<std::filesystem::path>& runs) {
  command.add_option("RUN", runs, "Run folders or traces, taken together as one job")
      ->required()
      ->type_name("");
}

void AddUnit(CLI::App& command, Unit& chosen) {
  std::vector<std::string> names;
  for (const Unit& unit : kUnits) names.emplace_back(unit.name);
  const auto set_unit = [&chosen](const std::string& name) {
    chosen = *std::ranges::find(kUnits, name, &Unit::name);
  };
  command.add_option_function<std::string>("--unit", set_unit, "JSON is always in bytes")
      ->transform(CLI::IsMember(names, CLI::ignore_case));
}

// An option that may be repeated, with one value each time.
template <typename Value>
CLI::Option* AddList(CLI::App& command, const char* name, std::vector<Value>& values,
                     const char* type, const char* help) {
  return command.add_option(name, values, help)
      ->allow_extra_args(false)
      ->check(NotEmpty)
      ->type_name(type);
}

CLI::Option* AddPath(CLI::App& command, const char* name, std::filesystem::path& path,
                     const char* type, const char* help) {
  return command.add_option(name, path, help)->check(NotEmpty)->type_name(type);
}

template <typename Value>
CLI::Option* AddNumber(CLI::App& command, const char* name, Value& value, const char* type,
                       const char* help) {
  return command.add_option(name, value, help)
      ->check(NotEmpty)
      ->transform(AsDecimal)
      ->type_name(type);
}

void AddJobs(CLI::App& command, AnalysisOptions& options) {
  AddNumber(command, "-j,--jobs", options.jobs, "N", "How many threads; by default one a core")
      ->envname("TRUEPEAK_JOBS")
      ->check(CLI::Range(1, 1024).description(""));
}

void AddRanks(CLI::App& command, RankSet& ranks) {
  const auto add_all = [&ranks](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) ranks.Add(RankSet::Parse(text).value_or(RankSet()));
  };
  const auto is_known = [](const std::string& text) {
    return RankSet::Parse(text) ? "" : "'" + text + "' is not a rank, or a range such as 8-15";
  };
  command.add_option_function<std::vector<std::string>>("--rank", add_all, "Only these ranks")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(is_known)
      ->type_name("N[-M]");
}

void AddSelection(CLI::App& command, Selection& selection) {
  AddList(command, "--phase", selection.phases, "NAME", "Only these phases");
  AddRanks(command, selection.ranks);
  AddList(command, "--series", selection.series, "NAME",
          "Only these series; cuda.X means every device")
      ->delimiter(',');
}

CLI::App* AddReport(CLI::App& app, ReportOptions& options) {
  CLI::App* report = app.add_subcommand("report", "Print the peaks of every step of a run");
  AddRuns(*report, options.runs);
  report->add_option("--format", options.format, "By default text, or as -o's extension says")
      ->check(CLI::IsMember({"text", "json", "csv", "markdown", "html"}));
  AddPath(*report, "-o,--output", options.output, "FILE", "Write to a file");
  AddSelection(*report, options.selection);
  AddUnit(*report, options.unit);
  report->add_flag("--no-steps", options.no_steps,
                   "Leave out the single steps, as text does for more than 8 ranks");
  AddJobs(*report, options);
  return report->footer(kReportExamples);
}

void AddChoice(CLI::App& command, Choice& choice) {
  command
      .add_option("--step", choice.step,
                  "A step; or a phase, for its highest. By default the run's highest")
      ->check(NotEmpty)
      ->type_name("PHASE:N");
  command
      .add_option("--series", choice.series,
                  "By default the headline; cuda.X means the fullest device")
      ->check(NotEmpty)
      ->type_name("NAME");
  AddNumber(command, "--rank", choice.rank, "N", "By default the worst");
  AddNumber(command, "--pid", choice.pid, "PID", "One process, such as a worker");
}

CLI::App* AddExplain(CLI::App& app, ExplainOptions& options) {
  CLI::App* explain =
      app.add_subcommand("explain", "Say which lines and layers held the memory at a peak");
  AddRuns(*explain, options.runs);
  AddChoice(*explain, options.choice);
  CLI::Option* growth =
      explain->add_flag("--growth", options.growth,
                        "What keeps growing from step to step; --step may name the phase");
  explain
      ->add_flag("--oom", options.oom,
                 "What was live when a request failed or a process was killed")
      ->excludes(growth, "--step");

  // In the order of Grouping.
  static const std::vector<std::string> kGroupings = {"line", "layer", "stack", "scope"};
  const auto set_grouping = [&options](const std::string& name) {
    options.grouping =
        static_cast<Grouping>(std::ranges::find(kGroupings, name) - kGroupings.begin());
  };
  explain
      ->add_option_function<std::string>("--by", set_grouping,
                                         "What makes one holder; by default line")
      ->check(CLI::IsMember(kGroupings));
  explain->add_flag("--library-frames", options.library_frames,
                    "Show the frames of frameworks and libraries too");
  AddNumber(*explain, "--top", options.top, "N",
            "How many holders to list, or 0 for all. JSON has all")
      ->capture_default_str();
  const auto set_format = [&options](const std::string& name) { options.json = name == "json"; };
  explain->add_option_function<std::string>("--format", set_format, "By default text")
      ->check(CLI::IsMember({"text", "json"}));
  AddUnit(*explain, options.unit);
  AddJobs(*explain, options);
  return explain->footer(kExplainExamples);
}

void AddGateOptions(CLI::App& command, GateOptions& options, const char* series_help) {
  AddList(command, "--series", options.series, "NAME", series_help)->delimiter(',');
  AddNumber(command, "--warmup-steps", options.warmup_steps, "N",
            "How many of each phase's first steps are warm-up; by default the baseline's, or 1");
  AddRanks(command, options.ranks);
  AddJobs(command, options);
}

CLI::App* AddBaseline(CLI::App& app, BaselineOptions& options) {
  CLI::App* baseline =
      app.add_subcommand("baseline", "Write a job's peaks to a small file, for check");
  baseline->add_option("RUN", options.runs, "Run folders, each a whole run of the same job")
      ->required()
      ->type_name("");
  AddPath(*baseline, "-o,--output", options.output, "FILE", "The JSON file to write")->required();
  AddGateOptions(*baseline, options,
                 "The series to gate; by default each kind of memory, and the job's totals");
  return baseline->footer(kBaselineExamples);
}

CLI::App* AddCheck(CLI::App& app, CheckOptions& options) {
  CLI::App* check =
      app.add_subcommand("check", "Fail if a run took more than a baseline or a limit");
  AddRuns(*check, options.runs);
  CLI::Option* baseline =
      AddPath(*check, "--baseline", options.baseline, "FILE", "From truepeak baseline");
  AddList(*check, "--max", options.limits, "[PHASE:]SERIES=SIZE", "A limit on the peak");
  AddList(*check, "--max-growth", options.growth_limits, "[PHASE:]SERIES=SIZE",
          "A limit on what each step adds");
  AddList(*check, "--tolerance", options.tolerances, "[SERIES=]AMOUNT",
          "How far a peak may rise, such as 2% or 50MiB; by default it follows the noise")
      ->needs(baseline);
  AddList(*check, "--growth-tolerance", options.growth_tolerances, "[SERIES=]AMOUNT",
          "The same for growth per step")
      ->needs(baseline);
  AddGateOptions(*check, options, "Only these of the baseline's series");
  check->get_option("--series")->needs(baseline);
  AddPath(*check, "--junit", options.junit, "FILE", "Also write the result as JUnit XML");
  AddPath(*check, "--markdown", options.markdown, "FILE", "Also write the result as Markdown");
  return check->footer(kCheckExamples);
}

CLI::App* AddDiff(CLI::App& app, DiffOptions& options) {
  CLI::App* diff =
      app.add_subcommand("diff", "Compare two runs or baselines, by phase and by line");
  AddPath(*diff, "A", options.sides[0], "", "Before: a run or a baseline")->required();
  AddPath(*diff, "B", options.sides[1], "", "After: a run or a baseline")->required();
  AddList(*diff, "--phase", options.phases, "NAME", "Only these phases");
  AddGateOptions(*diff, options,
                 "By default the baseline's, or cuda.used, host.heap and host.tensors");
  AddNumber(*diff, "--top", options.top, "N",
            "How many lines to list for a figure, or 0 for all. JSON has all")
      ->capture_default_str();
  diff->add_option("--format", options.format, "By default text")
      ->check(CLI::IsMember({"text", "json", "markdown"}));
  return diff->footer(kDiffExamples);
}

CLI::App* AddExport(CLI::App& app, ExportOptions& options) {
  CLI::App* command =
      app.add_subcommand("export", "Write a run for Perfetto, pprof or TensorBoard");
  AddRuns(*command, options.runs);
  command->add_option("--to", options.format, "The viewer")
      ->required()
      ->check(CLI::IsMember({"perfetto", "pprof", "tensorboard"}));
  AddPath(*command, "-o,--output", options.output, "PATH",
          "The file, or for TensorBoard the folder")
      ->required();
  // Not AddChoice: for the other formats, --rank and --series are lists.
  AddSelection(*command, options.selection);
  command->add_option("--step", options.step, "For pprof: the peak of this step, or of this phase")
      ->check(NotEmpty)
      ->type_name("PHASE:N");
  AddNumber(*command, "--pid", options.pid, "PID", "For pprof: the peak of this process");
  AddJobs(*command, options);
  return command->footer(kExportExamples);
}

CLI::App* AddReduce(CLI::App& app, ReduceOptions& options) {
  CLI::App* reduce =
      app.add_subcommand("reduce", "Make summaries of a run's traces, to keep or to merge");
  reduce->add_option("RUN", options.run, "A run folder")->required()->type_name("");
  AddPath(*reduce, "-o,--output", options.output, "FOLDER",
          "Where they go; the nodes of a job may share it")
      ->required();
  return reduce->footer(kReduceExamples);
}

void AddFollowOptions(CLI::App& command, FollowOptions& options) {
  AddPath(command, "RUN", options.run, "", "The job's run folder; it need not exist yet")
      ->required();
  command
      .add_option("--window", options.window,
                  "How long a peak counts as recent; for scrapers, more than their interval")
      ->capture_default_str()
      ->type_name("DURATION");
}

CLI::App* AddServe(CLI::App& app, ServeOptions& options) {
  CLI::App* serve = app.add_subcommand("serve", "Give Prometheus the memory of a running job");
  AddFollowOptions(*serve, options);
  serve->add_option("--listen", options.listen, "A port alone is on loopback; 0 is any free one")
      ->capture_default_str()
      ->type_name("[HOST:]PORT");
  return serve->footer(kServeExamples);
}

CLI::App* AddWatch(CLI::App& app, WatchOptions& options) {
  CLI::App* watch = app.add_subcommand("watch", "Show the memory of a running job in the terminal");
  AddFollowOptions(*watch, options);
  watch
      ->add_option("--interval", options.interval,
                   "Between frames; by default 500ms on a terminal, and else 5s")
      ->check(NotEmpty)
      ->type_name("DURATION");
  AddUnit(*watch, options.unit);
  watch->get_option("--unit")->description("By default, as suits each figure");
  return watch->footer(kWatchExamples);
}

CLI::App* AddDoctor(CLI::App& app, DoctorOptions& options) {
  CLI::App* doctor =
      app.add_subcommand("doctor", "Say what can and cannot be seen here, and what to do about it");
  doctor
      ->add_option("--timeout", options.timeout_seconds,
                   "How long the driver or Python may take to answer")
      ->check(CLI::Range(1, 3600).description(""))
      ->transform(AsDecimal)
      ->capture_default_str()
      ->type_name("SECONDS");
  return doctor->prefix_command()->footer(kDoctorExamples);
}

// CMD, given the arguments from the first "--" on. That "--" is CMD's own if CMD began before it.
absl::StatusOr<std::vector<std::string>> CommandAfter(const CLI::App& subcommand,
                                                      std::span<const std::string> rest) {
  std::vector<std::string> command = subcommand.remaining();
  if (!command.empty() && command.front().starts_with('-')) {
    const std::string& name = subcommand.get_name();
    return absl::InvalidArgumentError(name + " has no option " + command.front() +
                                      "; see truepeak " + name + " --help");
  }
  if (command.empty() && !rest.empty()) rest = rest.subspan(1);
  command.insert(command.end(), rest.begin(), rest.end());
  return command;
}

int Main(std::vector<std::string> arguments) {
  CLI::App app("truepeak: the true memory peak of every training step", "truepeak");
  app.set_version_flag("--version", "truepeak " TRUEPEAK_VERSION);
  app.require_subcommand(0, 1)->footer(kExamples);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return "truepeak: " + std::string(error.what()) + "\nSee --help.\n";
  });
  RunOptions run_options;
  ReportOptions report_options;
  ExplainOptions explain_options;
  BaselineOptions baseline_options;
  CheckOptions check_options;
  DiffOptions diff_options;
  ExportOptions export_options;
  ReduceOptions reduce_options;
  DoctorOptions doctor_options;
  std::filesystem::path dump_path;
  const CLI::App* run = AddRun(app, run_options);
  const CLI::App* report = AddReport(app, report_options);
  const CLI::App* explain = AddExplain(app, explain_options);
  const CLI::App* baseline = AddBaseline(app, baseline_options);
  const CLI::App* check = AddCheck(app, check_options);
  const CLI::App* diff = AddDiff(app, diff_options);
  const CLI::App* exporter = AddExport(app, export_options);
  const CLI::App* reduce = AddReduce(app, reduce_options);
  ServeOptions serve_options;
  WatchOptions watch_options;
  const CLI::App* serve = AddServe(app, serve_options);
  const CLI::App* watch = AddWatch(app, watch_options);
  CLI::App* dump = app.add_subcommand("dump", "Print a run's traces as protobuf JSON lines");
  dump->add_option("RUN", dump_path, "A run folder or a trace")->required()->type_name("");
  dump->footer(kDumpExamples);
  const CLI::App* doctor = AddDoctor(app, doctor_options);

  if (!arguments.empty()) {
    if (const absl::Status status = CheckCommandName(app, arguments.front()); !status.ok()) {
      return Refuse(status);
    }
  }
  // The recorded command's words must reach it untouched.
  const bool takes_a_command =
      !arguments.empty() && (arguments.front() == "run" || arguments.front() == "doctor");
  const auto separator = takes_a_command ? std::ranges::find(arguments, "--") : arguments.end();
  try {
    app.parse(std::vector(std::make_reverse_iterator(separator), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadInput;
  }
  if (report->parsed()) return ReportCommand(report_options);
  if (explain->parsed()) return ExplainCommand(explain_options);
  if (baseline->parsed()) return BaselineCommand(baseline_options);
  if (check->parsed()) return CheckCommand(check_options);
  if (diff->parsed()) return DiffCommand(diff_options);
  if (exporter->parsed()) return ExportCommand(export_options);
  if (reduce->parsed()) return ReduceCommand(reduce_options);
  if (serve->parsed()) return ServeCommand(serve_options);
  if (watch->parsed()) return WatchCommand(watch_options);
  if (dump->parsed()) return DumpCommand(dump_path);
  if (!run->parsed() && !doctor->parsed()) {
    std::cerr << app.help();
    return kExitBadInput;
  }

  const auto command = CommandAfter(run->parsed() ? *run : *doctor, {separator, arguments.end()});
  if (!command.ok()) return Refuse(command.status());
  if (doctor->parsed()) {
    doctor_options.command = *command;
    return DoctorCommand(doctor_options);
  }
  if (command->empty()) {
    return Refuse(absl::InvalidArgumentError("no command to run: truepeak run -- CMD..."));
  }
  run_options.command = *command;
  return RunCommand(run_options);
}

}  // namespace
}  // namespace truepeak

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  // A merge frees and takes the same few megabytes for each rank, and would fault them in again.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  return truepeak::Main({argv + 1, argv + argc});
}

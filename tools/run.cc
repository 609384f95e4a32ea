#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "analysis/analyze.h"
#include "base/sys.h"
#include "proto/frame.h"
#include "tools/commands.h"
#include "tools/drafts.h"
#include "tools/formats/formats.h"
#include "tools/formats/overview.h"
#include "tools/progress_bar.h"
#include "tools/run/child.h"
#include "tools/run/job.h"
#include "tools/run/output_folder.h"
#include "tools/run/preload.h"
#include "tools/run/seal_run.h"

namespace truepeak {
namespace {

int RefuseToExecute(const std::string& program, int error) {
  const bool searched = error == ENOENT && program.find('/') == std::string::npos;
  Refuse(absl::NotFoundError(program + ": " + (searched ? "command not found" : strerror(error))));
  return error == ENOENT ? 127 : 126;
}

absl::Status SaveSymbols(Symbols& symbols, const RunFiles& run,
                         const std::filesystem::path& folder) {
  const std::string contents = symbols.NewFileFor(run);
  if (contents.empty()) return absl::OkStatus();
  Drafts drafts(Drafts::kReplace);
  const absl::Status status =
      drafts.Add(folder / (run.traces.front().id() += kSymbolsSuffix), contents);
  return status.ok() ? drafts.Commit() : status;
}

// Saves the symbols while the program's files are at hand, and prints the summary unless `quiet`.
void WrapUp(const std::filesystem::path& folder, const LaunchFilter& launch, bool quiet,
            const Crew& crew) {
  absl::StatusOr<RunFiles> run =
      OpenRuns({&folder, 1}, &launch, crew, quiet ? Verify::kDefinitions : Verify::kAll);
  if (const auto traces = ListFiles(folder, kTraceSuffix); traces.ok() && traces->empty()) {
    run = absl::NotFoundError("nothing was recorded: the command left no trace in " +
                              folder.string());
  }
  if (!run.ok()) {
    if (!quiet) Refuse(run.status());
    return;
  }
  Symbols symbols(*run);
  const absl::Status saved = SaveSymbols(symbols, *run, folder);
  if (quiet) return;
  Report report = Analyze(*run, crew);
  if (!saved.ok()) {
    report.warnings.push_back({"symbols_unsaved", std::nullopt,
                               std::string(saved.message()) +
                                   ", so on another machine native frames will have no names"});
  }
  WriteText(Summary(report, SummarizeCause(report, symbols), folder), std::cerr);
}

int ExitAs(const ChildResult& child) {
  const int status = child.wait_status;
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  // After Ctrl-C, a shell carries on with its script unless its child died of the signal too.
  if (child.interrupted && WTERMSIG(status) == SIGINT) std::raise(SIGINT);
  return 128 + WTERMSIG(status);
}

}  // namespace

int RunCommand(const RunOptions& options) {
  const absl::StatusOr<std::filesystem::path> library = FindRecorder();
  if (!library.ok()) return Refuse(library.status());
  const LaunchFilter launch = NewLaunch();
  const Job job = FindJob(options.run_id, launch);
  const absl::StatusOr<OutputFolder> folder = ClaimOutputFolder(options.output, job);
  if (!folder.ok()) return Refuse(folder.status());

  const std::filesystem::path absolute = std::filesystem::absolute(folder->path);
  Variables variables = PreloadVariables(*library);
  variables["TRUEPEAK_OUTPUT"] = absolute;
  variables["TRUEPEAK_LAUNCH_ID"] = launch.launch_id;
  variables["TRUEPEAK_STEPS"] = options.steps;
  variables["TRUEPEAK_STACKS"] = options.stacks;
  // The recorder sets it too, but only after the constructors of the command's libraries have run.
  if (options.steps.starts_with("nvtx:") && std::getenv("NVTX_INJECTION64_PATH") == nullptr) {
    variables["NVTX_INJECTION64_PATH"] = *library;
  }
  variables["TRUEPEAK_SYNC_STEPS"] = std::to_string(static_cast<int>(options.sync_steps));
  variables["TRUEPEAK_SUMMARY"] = std::to_string(static_cast<int>(options.summary));
  variables["TRUEPEAK_MAX_SIZE"] = options.max_size;
  variables["TRUEPEAK_CUPTI"] = std::to_string(static_cast<int>(options.cupti));

  const bool had_folder = sys::Exists(absolute.c_str());
  const ChildResult child = RunChild(options.command, variables);
  if (child.exec_error != 0) {
    Abandon(*folder, job);
    return RefuseToExecute(options.command.front(), child.exec_error);
  }
  // From here on, nothing may change the exit code that the command earned.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // To `check`, a folder with no trace in it is a lost recording, and no folder is a wrong path.
  if (had_folder && !sys::Exists(absolute.c_str())) ClaimOutputFolder(absolute, job).IgnoreError();
  SealRun(absolute, launch, options.command, child);
  // The other ranks may be writing to the same terminal.
  const Crew crew = options.quiet || job.shared ? Crew() : CrewOf(0);
  if (!options.quiet || options.stacks != "none") WrapUp(folder->path, launch, options.quiet, crew);
  return ExitAs(child);
}

}  // namespace truepeak

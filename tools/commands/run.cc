#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <new>

#include "base/host_name.h"
#include "base/pid_namespace.h"
#include "base/program_kind.h"
#include "base/sys.h"
#include "tools/commands/commands.h"
#include "tools/launcher/child.h"
#include "tools/launcher/exit_report.h"
#include "tools/launcher/job.h"
#include "tools/launcher/output_folder.h"
#include "tools/launcher/preload.h"
#include "tools/launcher/seal_run.h"
#include "tools/terminal/progress_bar.h"
#include "tools/writers/words.h"

namespace truepeak {
namespace {

int RefuseToExecute(const std::string& program, int error) {
  const bool searched = error == ENOENT && program.find('/') == std::string::npos;
  Refuse(absl::NotFoundError(program + ": " + (searched ? "command not found" : strerror(error))));
  return error == ENOENT ? 127 : 126;
}

// After Ctrl-C, a shell carries on with its script unless its child died of the signal too.
void PassOnCtrlC(const ChildResult& child) {
  const int status = child.wait_status;
  if (child.interrupted && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) std::raise(SIGINT);
}

// The work of `finish` can take far more memory than the job did. In a process of its own, it may
// abort or be killed without changing the exit code that the command earned.
void FinishInChild(const std::function<void()>& finish, const char* aim,
                   const std::filesystem::path& folder) {
  constexpr int kOutOfMemory = 1;
  const ChildResult child = RunInChild([&] {
    // If memory runs out, the kernel is to choose this process, and not another rank.
    std::ofstream("/proc/self/oom_score_adj") << 1000;
    std::set_new_handler([] { _exit(kOutOfMemory); });
    finish();
    return 0;
  });
  const int status = child.wait_status;
  if (child.exec_error == 0 && status == 0) return;
  const char* cause = child.exec_error != 0 ? strerror(child.exec_error)
                      : WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                            : "Out of memory";
  std::cerr << "truepeak: could not " << aim << ": " << cause
            << ". The recording is kept; try: truepeak report " << ShellWord(folder) << "\n";
  PassOnCtrlC(child);
}

int ExitAs(const ChildResult& child) {
  const int status = child.wait_status;
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  PassOnCtrlC(child);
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
  const ProgramKind kind = InspectCommand(FindProgram(options.command.front().c_str()).c_str(),
                                          ArgvOf(options.command).data(), environ);
  Variables variables = IsHarmedByPreload(kind) ? Variables() : PreloadVariables(*library);
  variables["TRUEPEAK_OUTPUT"] = absolute;
  variables["TRUEPEAK_LAUNCH_ID"] = launch.launch_id;
  char boot_id[64];
  variables[kHostVariable] = std::string(ReadBootId(boot_id)) + ":" + launch.host;
  variables[kPidNamespaceVariable] = std::to_string(CurrentPidNamespace());
  variables["TRUEPEAK_STEPS"] = options.steps;
  variables["TRUEPEAK_STACKS"] = options.stacks;
  // The recorder sets it too, but only after the constructors of the command's libraries have run.
  if (options.steps.starts_with("nvtx:") && !IsHarmedByPreload(kind) &&
      std::getenv("NVTX_INJECTION64_PATH") == nullptr) {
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
  const auto finish = [&] {
    // To `check`, a folder with no trace in it is a lost recording, and no folder is a wrong path.
    if (had_folder && !sys::Exists(absolute.c_str()))
      ClaimOutputFolder(absolute, job).IgnoreError();
    SealRun(absolute, launch, options.command, kind, child);
    if (options.quiet && options.stacks == "none") return;
    // The other ranks may be writing to the same terminal.
    const ParallelRunner runner = options.quiet || job.shared ? ParallelRunner() : RunnerOf(0);
    MakeExitReport(folder->path, launch, options.quiet, runner);
  };
  FinishInChild(finish, options.quiet ? "save the run's symbols" : "make the summary",
                folder->path);
  return ExitAs(child);
}

}  // namespace truepeak

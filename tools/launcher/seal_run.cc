#include "tools/launcher/seal_run.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>

#include <chrono>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/job/launches.h"
#include "analysis/read/open_buffers.h"
#include "analysis/read/process_key.h"
#include "base/clock.h"
#include "base/secrets.h"
#include "base/sys.h"
#include "proto/message_writer.h"
#include "proto/seal.h"
#include "proto/visibility.h"
#include "tools/writers/words.h"

namespace truepeak {
namespace {

namespace fs = std::filesystem;

// A zombie counts as gone: in a container, nobody may ever reap an orphan.
bool IsGone(pid_t pid) {
  if (pid <= 0) return false;
  char buffer[4096];
  const std::string_view status =
      sys::ReadFile(absl::StrCat("/proc/", pid, "/status").c_str(), buffer);
  const bool is_zombie =
      status.find("\nState:\tZ") != status.npos && status.find("\nThreads:\t1\n") != status.npos;
  return is_zombie || (kill(pid, 0) != 0 && errno == ESRCH);
}

void Pause() { std::this_thread::sleep_for(std::chrono::milliseconds(5)); }

// Whether the process runs, or waits for a processor or the disk, as opposed to sleeping.
bool IsBusy(const trace::Process& process) {
  char buffer[128];
  const std::string_view stat =
      sys::ReadFile(absl::StrCat("/proc/", process.pid(), "/stat").c_str(), buffer);
  const size_t name_end = stat.rfind(')');
  if (process.pid_namespace() != 0 || name_end == std::string_view::npos) return false;
  return stat.substr(name_end).starts_with(") R") || stat.substr(name_end).starts_with(") D");
}

// Whether to wait longer for a process that has outlived the command. Helpers such as Python's
// resource tracker exit just after the command, and until they do, `check` sees a running job.
bool IsWorthWaitingFor(const trace::Process& process, uint64_t command_end_ns) {
  constexpr uint64_t kForAnyNs = 300'000'000;
  constexpr uint64_t kForABusyOneNs = 3'000'000'000;
  const uint64_t waited_ns = ClockNs() - command_end_ns;
  return waited_ns < kForAnyNs || (waited_ns < kForABusyOneNs && IsBusy(process));
}

// Whether the process still runs, on a file system that has no locks with which to detect that.
bool RunsWithoutALock(pid_t pid, const fs::path& buffers) {
  if (IsGone(pid)) return false;
  const sys::Descriptor file(sys::Open(buffers.c_str(), O_RDONLY | O_NONBLOCK));
  return flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno != EWOULDBLOCK;
}

void WriteUnrecordedTrace(const fs::path& folder, const LaunchFilter& launch,
                          std::vector<std::string> command, ProgramKind kind,
                          const ChildResult& child, FrameEncoder& encoder) {
  namespace process = field::Process;
  const uint32_t visibility =
      kind == ProgramKind::kLoaderQuery ? field::Visibility::kRecordable : VisibilityOf(kind);
  const Ending ending = Ending::FromWaitStatus(child.wait_status, child.end_ns);
  // A failed command that left no trace counts as a loss. Otherwise the traces of other commands in
  // the same folder would pass for the whole job.
  std::string loss;
  if (visibility == field::Visibility::kRecordable) {
    if (child.wait_status == 0) return;
    const bool exited = ending.kind == field::EndKind::kExited;
    loss = absl::StrCat("the command left no trace of its own (",
                        EndLabel({exited ? ProcessEnd::kExit : ProcessEnd::kSignal, ending.code}),
                        ")");
  }
  std::string buffer(64 * 1024, '\0');
  MessageWriter message(buffer);
  message.Text(process::kHost, launch.host)
      .Uint(process::kPid, child.pid)
      .Uint(process::kParentPid, getpid())
      .Uint(process::kStartNs, child.start_ns)
      .Text(process::kLaunchId, launch.launch_id)
      .Uint(process::kVisibility, visibility);
  MaskCommand(command);
  for (const std::string& word : command) message.Text(process::kArgv, word);

  fs::path path = folder / absl::StrCat(launch.host, "-", child.pid, "-0");
  path += kTraceSuffix;
  const sys::Descriptor file(sys::Open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666));
  if (!file.ok() || AppendFrame(file.get(), encoder.ProcessFrame(message.view())) < 0) return;
  AppendFrame(file.get(), encoder.EndFrame(ending, {}, loss));
}

// Appends the command's real exit status to a trace that recorded exit code 0. A process writes its
// End as it begins to exit, and can still fail afterwards, as with SIGPIPE in its last flush.
void CorrectExit(const fs::path& path, const Ending& ending, FrameEncoder& encoder) {
  const absl::StatusOr<TraceFile> file = OpenTrace(path, Verify::kDefinitions);
  if (!file.ok() || !file->end) return;
  const trace::End& end = *file->end;
  if (end.kind() != trace::EXITED || end.code() != 0) return;
  const sys::Descriptor trace(sys::Open(path.c_str(), O_WRONLY | O_APPEND));
  const std::vector<uint64_t> counts(end.record_counts().begin(), end.record_counts().end());
  AppendFrame(trace.get(),
              encoder.EndFrame(ending, counts, end.loss(), end.summary_record_count()));
}

struct LaunchedTrace {
  fs::path path;
  trace::Process process;
  std::optional<fs::path> buffers;
};

// Tells which processes have ended, by the pid and pid namespace in the names of their traces.
class Survivors {
 public:
  Survivors(std::span<const fs::path> traces, const std::string& host, uint64_t command_end_ns)
      : command_end_ns_(command_end_ns) {
    for (const fs::path& path : traces) {
      const trace::Process named = ProcessFromName(path);
      if (named.host() != host || named.pid_namespace() == 0 || named.pid() != 1) continue;
      const std::optional<trace::Process> process = PeekProcess(path);
      namespace_runs_[named.pid_namespace()] |= !process || FindBuffersFile(path, *process);
    }
  }

  // A process in another pid namespace has ended once that namespace's first process has.
  bool HasEnded(const trace::Process& named) const {
    if (named.pid_namespace() == 0) return IsGone(static_cast<pid_t>(named.pid()));
    const auto runs = namespace_runs_.find(named.pid_namespace());
    return runs != namespace_runs_.end() && !runs->second;
  }

  // Waits briefly for a process that has not written to `trace_path`, since it may be starting or
  // dying. Returns whether it ended without writing.
  bool EndsUnstarted(const trace::Process& named, const fs::path& trace_path) const {
    while (!HasEnded(named) && !PeekProcess(trace_path) &&
           IsWorthWaitingFor(named, command_end_ns_)) {
      Pause();
    }
    return HasEnded(named) && !PeekProcess(trace_path);
  }

 private:
  uint64_t command_end_ns_;
  std::map<uint64_t, bool> namespace_runs_;
};

void MarkAsUnstarted(fs::path trace_path) {
  trace_path.replace_extension(kUnstartedSuffix);
  const sys::Descriptor file(sys::Open(trace_path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666));
}

// If the process was killed before its first event, replaces its files by an .unstarted marker and
// returns true. An empty trace without buffers gets no marker, since a user may have emptied it.
bool DiscardAndMark(const fs::path& trace_path, const fs::path& buffers, SealScratch& scratch) {
  const bool had_buffers = sys::Exists(buffers.c_str());
  if (!DiscardIfUnstarted(trace_path.c_str(), buffers.c_str(), scratch)) return false;
  if (had_buffers) MarkAsUnstarted(trace_path);
  return true;
}

// The traces of this launch. On the way, this discards the files of processes that were killed as
// they started, and that no recorded parent has reaped.
std::vector<LaunchedTrace> FindStartedTraces(std::span<const fs::path> paths,
                                             const LaunchFilter& launch, const Survivors& survivors,
                                             SealScratch& scratch) {
  std::vector<LaunchedTrace> found;
  for (const fs::path& path : paths) {
    const trace::Process named = ProcessFromName(path);
    if (named.host() != launch.host) continue;
    std::optional<trace::Process> process = PeekProcess(path);
    if (!process && !survivors.EndsUnstarted(named, path)) process = PeekProcess(path);
    if (process && process->launch_id() != launch.launch_id) continue;
    const std::optional<fs::path> buffers = process
                                                ? FindBuffersFile(path, *process)
                                                : fs::path(path).replace_extension(kBuffersSuffix);
    if (buffers && survivors.HasEnded(named) && DiscardAndMark(path, *buffers, scratch)) continue;
    if (process) found.push_back({path, *process, buffers});
  }
  return found;
}

// Writes an .unstarted marker for each program that was killed as it started. Without the marker, a
// reader would report that program's trace as lost.
void MarkKilledAtStart(const fs::path& folder, const LaunchFilter& launch,
                       const Survivors& survivors, const std::set<fs::path>& just_sealed) {
  const absl::StatusOr<RunFiles> run = OpenRuns({&folder, 1}, &launch, {}, Verify::kDefinitions);
  if (!run.ok()) return;
  for (const trace::Process& named : FindKilledAtStart(*run, just_sealed)) {
    fs::path path =
        folder / absl::StrCat(KeyOf(named).first, "-", named.pid(), "-", named.sequence());
    path += kTraceSuffix;
    if (survivors.EndsUnstarted(named, path)) MarkAsUnstarted(path);
  }
}

}  // namespace

void SealRun(const fs::path& folder, const LaunchFilter& launch,
             const std::vector<std::string>& command, ProgramKind kind, const ChildResult& child) {
  const sys::SignalBlock no_signals;
  const auto scratch = std::make_unique<SealScratch>();
  const std::vector<fs::path> paths =
      ListFiles(folder, kTraceSuffix).value_or(std::vector<fs::path>());
  const Survivors survivors(paths, launch.host, child.end_ns);
  const std::vector<LaunchedTrace> traces = FindStartedTraces(paths, launch, survivors, *scratch);
  // The last program that the command's process ran.
  const LaunchedTrace* last = nullptr;
  for (const LaunchedTrace& trace : traces) {
    if (trace.process.pid_namespace() == 0 && std::cmp_equal(trace.process.pid(), child.pid) &&
        (last == nullptr || trace.process.sequence() > last->process.sequence())) {
      last = &trace;
    }
  }
  const Ending ending = Ending::FromWaitStatus(child.wait_status, child.end_ns);
  std::set<fs::path> just_sealed;
  for (const LaunchedTrace& trace : traces) {
    const auto pid = static_cast<pid_t>(trace.process.pid());
    if (!trace.buffers || (&trace != last && RunsWithoutALock(pid, *trace.buffers))) continue;
    just_sealed.insert(trace.path);
    while (!DiscardAndMark(trace.path, *trace.buffers, *scratch) &&
           SealTrace(trace.path.c_str(), trace.buffers->c_str(), &trace == last ? ending : Ending{},
                     *scratch) == SealResult::kStillRunning &&
           IsWorthWaitingFor(trace.process, child.end_ns)) {
      Pause();
    }
  }
  if (last == nullptr) {
    WriteUnrecordedTrace(folder, launch, command, kind, child, scratch->encoder);
  } else if (child.wait_status != 0) {
    CorrectExit(last->path, ending, scratch->encoder);
  }
  // A lone process that was not killed took no starting child with it.
  if (traces.size() > 1 || WIFSIGNALED(child.wait_status))
    MarkKilledAtStart(folder, launch, survivors, just_sealed);
}

}  // namespace truepeak

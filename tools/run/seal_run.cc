#include "tools/run/seal_run.h"

#include <fcntl.h>
#include <sys/file.h>

#include <chrono>
#include <memory>
#include <thread>

#include "absl/strings/str_cat.h"
#include "analysis/open_buffers.h"
#include "base/secrets.h"
#include "base/sys.h"
#include "proto/message_writer.h"
#include "proto/seal.h"
#include "proto/visibility.h"

namespace truepeak {
namespace {

namespace fs = std::filesystem;

// On a file system without locks, only the pid can tell.
bool RunsWithoutALock(pid_t pid, const fs::path& buffers) {
  if (kill(pid, 0) != 0 && errno == ESRCH) return false;
  const sys::Descriptor file(sys::Open(buffers.c_str(), O_RDONLY | O_NONBLOCK));
  return flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno != EWOULDBLOCK;
}

void WriteUnrecordedTrace(const fs::path& folder, const LaunchFilter& launch,
                          std::vector<std::string> command, const ChildResult& child,
                          FrameEncoder& encoder) {
  namespace process = field::Process;
  const uint32_t visibility = VisibilityOf(InspectProgram(FindProgram(command[0].c_str()).c_str()));
  if (visibility == field::Visibility::kRecordable) return;
  std::string buffer(64 * 1024, '\0');
  MessageWriter message(buffer);
  message.Text(process::kHost, launch.host)
      .Uint(process::kPid, child.pid)
      .Uint(process::kParentPid, getpid())
      .Uint(process::kStartNs, child.start_ns)
      .Text(process::kLaunchId, launch.launch_id)
      .Text(process::kRecorderVersion, TRUEPEAK_VERSION)
      .Uint(process::kVisibility, visibility);
  MaskCommand(command);
  for (const std::string& word : command) message.Text(process::kArgv, word);

  fs::path path = folder / absl::StrCat(launch.host, "-", child.pid, "-0");
  path += kTraceSuffix;
  const sys::Descriptor file(sys::Open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666));
  if (!file.ok() || AppendFrame(file.get(), encoder.ProcessFrame(message.view())) < 0) return;
  AppendFrame(file.get(),
              encoder.EndFrame(Ending::FromWaitStatus(child.wait_status, child.end_ns), {}, ""));
}

}  // namespace

void SealRun(const fs::path& folder, const LaunchFilter& launch,
             const std::vector<std::string>& command, const ChildResult& child) {
  const absl::StatusOr<std::vector<fs::path>> traces = ListFiles(folder, kTraceSuffix);
  if (!traces.ok()) return;
  const sys::SignalBlock no_signals;
  const auto scratch = std::make_unique<SealScratch>();
  // Helpers such as multiprocessing's resource tracker leave only once the command has.
  const auto patience_ends = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
  bool command_has_a_trace = false;
  for (const fs::path& path : *traces) {
    if (ProcessFromName(path).host() != launch.host) continue;
    const std::optional<trace::Process> process = PeekProcess(path);
    if (!process || process->launch_id() != launch.launch_id) continue;
    const bool is_command = process->pid() == static_cast<uint32_t>(child.pid);
    command_has_a_trace |= is_command;
    if (const std::optional<fs::path> buffers = FindBuffersFile(path, *process)) {
      if (!is_command && RunsWithoutALock(static_cast<pid_t>(process->pid()), *buffers)) continue;
      const Ending ending =
          is_command ? Ending::FromWaitStatus(child.wait_status, child.end_ns) : Ending{};
      while (SealTrace(path.c_str(), buffers->c_str(), ending, *scratch) ==
                 SealResult::kStillRunning &&
             std::chrono::steady_clock::now() < patience_ends) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      }
    }
  }
  if (!command_has_a_trace) WriteUnrecordedTrace(folder, launch, command, child, scratch->encoder);
}

}  // namespace truepeak

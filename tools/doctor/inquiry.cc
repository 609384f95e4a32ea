#include "tools/doctor/inquiry.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <optional>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/sys.h"

namespace truepeak::doctor {
namespace {

[[noreturn]] void Answer(const std::function<Fields()>& question, int output) {
  // The child gets its own process group, so that whatever it starts can be killed with it.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  // If the user's shell preloads the recorder, the child must not record into the user's run.
  setenv("TRUEPEAK_OUTPUT", "", 1);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);

  std::string text(1, '\0');
  for (const std::string& field : question()) text += field + '\0';
  // Not exit(): a library's destructors can hang too.
  _exit(write(STDOUT_FILENO, text.data(), text.size()) < 0 ? 1 : 0);
}

std::optional<int> WaitFor(pid_t child, std::chrono::seconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  do {
    if (int status = 0; waitpid(child, &status, WNOHANG) == child) return status;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  } while (std::chrono::steady_clock::now() < deadline);
  // The killed child is not waited for: a process that is stuck inside a driver outlives SIGKILL.
  kill(-child, SIGKILL);
  return std::nullopt;
}

Reply ReadReply(int output) {
  std::string text(lseek(output, 0, SEEK_END), '\0');
  if (!sys::ReadAt(output, text.data(), text.size(), 0)) return {};
  const Fields parts = absl::StrSplit(text, '\0');
  Reply reply{.fields = {}, .other_output = std::string(absl::StripAsciiWhitespace(parts.front()))};
  if (parts.size() > 2) reply.fields.assign(parts.begin() + 1, parts.end() - 1);
  return reply;
}

}  // namespace

absl::StatusOr<Reply> Inquire(const std::function<Fields()>& question, std::chrono::seconds limit) {
  // Reset SIGCHLD: if it was inherited as ignored, the child's exit status would be discarded.
  std::signal(SIGCHLD, SIG_DFL);
  // Unlike a pipe, a file needs no reader while the child runs.
  const sys::Descriptor output(memfd_create("reply", 0));
  const pid_t child = output.ok() ? fork() : -1;
  if (child < 0) return absl::InternalError(absl::StrCat("could not be asked: ", strerror(errno)));
  if (child == 0) Answer(question, output.get());

  const std::optional<int> status = WaitFor(child, limit);
  if (!status) {
    return absl::DeadlineExceededError(absl::StrCat("gave no answer in ", limit.count(), " s"));
  }
  if (WIFSIGNALED(*status)) {
    return absl::InternalError(absl::StrCat("crashed (", strsignal(WTERMSIG(*status)), ")"));
  }
  Reply reply = ReadReply(output.get());
  if (*status == 0) return reply;
  const std::string last_line = reply.other_output.substr(reply.other_output.rfind('\n') + 1);
  return absl::InternalError(absl::StrCat("exited with code ", WEXITSTATUS(*status),
                                          last_line.empty() ? "" : ": ", last_line));
}

void Become(const std::vector<std::string>& command, const Variables& variables) {
  Execute(command, variables);
  std::perror(command.front().c_str());
  _exit(127);
}

}  // namespace truepeak::doctor

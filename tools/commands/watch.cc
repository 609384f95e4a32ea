#include <csignal>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "analysis/follow/job_follower.h"
#include "base/clock.h"
#include "tools/commands/commands.h"
#include "tools/commands/follow_options.h"
#include "tools/terminal/signals.h"
#include "tools/terminal/terminal.h"
#include "tools/terminal/watch_screen.h"

namespace truepeak {
namespace {

struct WatchOptions : FollowOptions {
  // Empty for the default, which depends on whether the output is a terminal.
  std::string interval;
  Unit unit = kAutoUnit;
};

class Watcher {
 public:
  Watcher(const WatchOptions& options, uint64_t window_ns, uint64_t interval_ns)
      : follower_(options.run, {window_ns}),
        screen_(options.run.string(), options.window, options.unit),
        interval_ns_(interval_ns) {}

  // Returns the signal that ended the watch, or 0. The last frame stays in the terminal's history.
  int Run() {
    if (Terminal::IsAvailable()) terminal_.emplace();
    int signal = 0;
    while (std::cout && !wants_to_quit_ && signal == 0) {
      const bool keeps_up = follower_.Update();
      if (follower_.is_over()) break;
      // Show the first frame as soon as the follower has caught up.
      if (keeps_up && frame_count_ == 0) next_frame_ns_ = 0;
      if (ClockNs() >= next_frame_ns_) ShowFrame();
      signal = Wait(keeps_up ? JobFollower::kPollMs : 0);
    }
    if (terminal_) frame_count_ = 0;
    terminal_.reset();
    ShowFrame();
    return signal;
  }

  bool found_nothing_readable() const { return follower_.is_over() && !has_shown_a_process_; }

 private:
  void ShowFrame() {
    const JobSnapshot job = follower_.Snapshot();
    has_shown_a_process_ = !job.statuses.empty();
    next_frame_ns_ = ClockNs() + interval_ns_;
    const bool is_first = frame_count_++ == 0;
    if (terminal_) {
      const char* hint = job.statuses.size() > 1 ? "(arrows choose, q quits)" : "(q quits)";
      return terminal_->Draw(screen_.Frame(job, Terminal::CanvasNow(), hint));
    }
    Canvas canvas = Terminal::IsAvailable() ? Terminal::CanvasNow() : Canvas();
    canvas.rows = SIZE_MAX;
    if (!is_first) std::cout << "\n";
    const std::string time = absl::FormatTime("(%F %T)", absl::Now(), absl::LocalTimeZone());
    for (const std::string& line : screen_.Frame(job, canvas, time)) std::cout << line << "\n";
    std::cout.flush();
  }

  // Returns a signal that is to end the command, or 0.
  int Wait(int timeout_ms) {
    const int signal = signals_.Wait(timeout_ms, terminal_ ? terminal_->input_fd() : -1);
    if (signal == SIGTSTP) {
      terminal_.reset();
      Signals::Obey(SIGTSTP);
    }
    if (signal == SIGTSTP || signal == SIGCONT) {
      if (!terminal_ && Terminal::IsAvailable()) terminal_.emplace();
    } else if (signal != 0 && signal != SIGWINCH) {
      return signal;
    }
    if (!terminal_) return 0;
    const std::vector<Terminal::Key> keys = terminal_->ReadKeys();
    for (const Terminal::Key key : keys) {
      wants_to_quit_ |= key == Terminal::kQuit;
      if (!wants_to_quit_) screen_.MoveChoice(follower_.Snapshot(), key == Terminal::kUp ? -1 : 1);
    }
    if (signal != 0 || !keys.empty()) next_frame_ns_ = 0;
    return 0;
  }

  Signals signals_{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGCONT, SIGWINCH};
  JobFollower follower_;
  Screen screen_;
  std::optional<Terminal> terminal_;
  uint64_t interval_ns_;
  uint64_t next_frame_ns_ = ClockNs() + interval_ns_;
  bool has_shown_a_process_ = false;
  uint64_t frame_count_ = 0;
  bool wants_to_quit_ = false;
};

int WatchCommand(const WatchOptions& options) {
  const absl::StatusOr<uint64_t> window_ns = WindowOf(options);
  if (!window_ns.ok()) return Refuse(window_ns.status());
  const char* usual_interval = Terminal::IsAvailable() ? "500ms" : "5s";
  const absl::StatusOr<uint64_t> interval_ns = ParseLength(
      "--interval", options.interval.empty() ? usual_interval : options.interval, "200ms");
  if (!interval_ns.ok()) return Refuse(interval_ns.status());
  Watcher watcher(options, *window_ns, *interval_ns);
  // Die of the signal: after Ctrl-C, a shell stops its script only if the command died of it.
  if (const int signal = watcher.Run(); signal != 0) Signals::Obey(signal);
  if (watcher.found_nothing_readable()) {
    return Refuse(absl::DataLossError(options.run.string() + ": no trace can be read"));
  }
  return FinishOutput(std::cout, "the output");
}

}  // namespace

Subcommand AddWatch(CLI::App& app) {
  const auto options = std::make_shared<WatchOptions>();
  CLI::App& command =
      *app.add_subcommand("watch", "Show the memory of a running job in the terminal");
  AddFollowOptions(command, *options);
  AddValue(command, "--interval", options->interval, "DURATION",
           "Between frames; by default 500ms on a terminal, and else 5s");
  AddUnit(command, options->unit)->description("By default, as suits each figure");
  command.footer(R"(
It ends with the job, or at q. The arrow keys choose a process.

Examples:
  truepeak watch truepeak-run
  truepeak watch truepeak-run --interval 1m >> memory.log)");
  return {&command, [options] { return WatchCommand(*options); }};
}

}  // namespace truepeak

#include "tools/terminal/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "tools/io/environment.h"
#include "tools/terminal/terminal.h"

namespace truepeak {
namespace {

constexpr std::chrono::milliseconds kPatience(300);
constexpr std::chrono::milliseconds kDrawingInterval(100);
constexpr char kWipeLine[] = "\r\x1b[K";

// The bar must fit in one row of the terminal: a line that wraps cannot be wiped.
size_t LongestLine() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
}

}  // namespace

void ProgressBar::OnStageBegin(std::string_view name) {
  stage_ = name;
  next_drawing_ = std::chrono::steady_clock::now() + kPatience;
}

void ProgressBar::OnProgress(double fraction) {
  constexpr size_t kCells = 30;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_drawing_ || IsInBackground(STDERR_FILENO)) return;
  next_drawing_ = now + kDrawingInterval;
  std::string cells(static_cast<size_t>(fraction * kCells), '#');
  cells.resize(kCells, '-');
  const std::string line =
      absl::StrFormat("truepeak: %s %3d%% [%s]", stage_, static_cast<int>(fraction * 100), cells);
  std::cerr << kWipeLine + line.substr(0, LongestLine()) << std::flush;
  drawn_ = true;
}

void ProgressBar::OnStageEnd() {
  if (std::exchange(drawn_, false)) std::cerr << kWipeLine << std::flush;
}

ParallelRunner RunnerOf(uint32_t jobs) {
  static ProgressBar bar;
  const std::string terminal = Variable("TERM");
  const bool can_draw = isatty(STDERR_FILENO) != 0 && !terminal.empty() && terminal != "dumb";
  return {jobs != 0 ? jobs : UsableCores(), can_draw ? &bar : nullptr};
}

}  // namespace truepeak

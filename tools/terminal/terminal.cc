#include "tools/terminal/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "tools/io/environment.h"

namespace truepeak {
namespace {

// Switches to the alternate screen, hides the cursor and turns wrapping off. A line could wrap
// otherwise, since a terminal may draw a character two columns wide.
constexpr char kTakeOver[] = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr char kGiveBack[] = "\x1b[?7h\x1b[?25h\x1b[?1049l";

bool LocaleIsUtf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string locale = absl::AsciiStrToLower(Variable(name));
    if (locale.empty()) continue;
    return absl::StrContains(locale, "utf-8") || absl::StrContains(locale, "utf8");
  }
  return false;
}

}  // namespace

bool IsInBackground(int fd) {
  const pid_t foreground = tcgetpgrp(fd);
  return foreground > 0 && foreground != getpgrp();
}

bool Terminal::IsAvailable() {
  return isatty(STDOUT_FILENO) != 0 && Variable("TERM") != "dumb" && !IsInBackground(STDOUT_FILENO);
}

Canvas Terminal::CanvasNow() {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return {.columns = size.ws_col != 0 ? size.ws_col : size_t{80},
          .rows = size.ws_row != 0 ? size.ws_row : size_t{24},
          .has_color = Variable("NO_COLOR").empty(),
          .has_unicode = LocaleIsUtf8()};
}

Terminal::Terminal() {
  if (termios settings{};
      !IsInBackground(STDIN_FILENO) && tcgetattr(STDIN_FILENO, &settings) == 0) {
    settings_ = settings;
    settings.c_lflag &= ~(ICANON | ECHO);
    settings.c_cc[VMIN] = 1;
    settings.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &settings);
  }
  std::cout << kTakeOver << std::flush;
}

Terminal::~Terminal() {
  std::cout << kGiveBack << std::flush;
  if (settings_) tcsetattr(STDIN_FILENO, TCSANOW, &*settings_);
}

void Terminal::Draw(const std::vector<std::string>& lines) {
  // Erase each row before drawing it: erasing after a full row would remove its last character.
  std::string frame = "\x1b[H\x1b[K" + absl::StrJoin(lines, "\r\n\x1b[K");
  if (lines.size() < CanvasNow().rows) frame += "\r\n\x1b[J";
  std::cout << frame << std::flush;
}

std::vector<Terminal::Key> Terminal::ReadKeys() {
  pollfd input{input_fd(), POLLIN, 0};
  if (poll(&input, 1, 0) <= 0) return {};
  char buffer[256];
  const ssize_t count = read(input.fd, buffer, sizeof buffer);
  input_has_ended_ = count <= 0;
  std::vector<Key> keys;
  for (ssize_t i = 0; i < count; ++i) {
    // An arrow is ESC [ A or ESC O A, by the terminal's mode.
    const bool ends_an_escape = i >= 2 && buffer[i - 2] == '\x1b';
    if (buffer[i] == (ends_an_escape ? 'A' : 'k')) keys.push_back(kUp);
    if (buffer[i] == (ends_an_escape ? 'B' : 'j')) keys.push_back(kDown);
    if (buffer[i] == 'q') keys.push_back(kQuit);
  }
  return keys;
}

}  // namespace truepeak

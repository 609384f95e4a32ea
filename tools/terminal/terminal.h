#pragma once

#include <termios.h>

#include <optional>
#include <string>
#include <vector>

#include "tools/terminal/text_lines.h"

namespace truepeak {

// A background job must not draw over the prompt, and is stopped if it changes terminal settings.
bool IsInBackground(int fd);

// Takes over the terminal on standard output, and gives it back as it was.
class Terminal {
 public:
  enum Key { kUp, kDown, kQuit };

  // Whether standard output is a terminal that can be drawn on.
  static bool IsAvailable();
  static Canvas CanvasNow();

  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // The lines must fit.
  void Draw(const std::vector<std::string>& lines);

  // Where keys come from, or -1.
  int input_fd() const { return settings_ && !input_has_ended_ ? 0 : -1; }
  // It does not wait.
  std::vector<Key> ReadKeys();

 private:
  // As they were; nothing if the input is not ours to read.
  std::optional<termios> settings_;
  bool input_has_ended_ = false;
};

}  // namespace truepeak

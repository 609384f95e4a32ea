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

  // Redraws the screen. The lines must fit the canvas; see Paint.
  void Draw(const std::vector<std::string>& lines);

  // The descriptor to poll for keys, or -1 if no keys can come.
  int input_fd() const { return settings_ && !input_has_ended_ ? 0 : -1; }
  // Returns the keys typed so far, without blocking.
  std::vector<Key> ReadKeys();

 private:
  // The terminal's settings, to restore at the end. Set only if stdin is a foreground terminal.
  std::optional<termios> settings_;
  bool input_has_ended_ = false;
};

}  // namespace truepeak

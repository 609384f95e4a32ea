#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/writers/document.h"

// Styled text for a terminal, in lines that can be cut to its width.
namespace truepeak {

// What a frame is drawn on. The default suits a file.
struct Canvas {
  size_t columns = SIZE_MAX;
  size_t rows = SIZE_MAX;
  bool has_color = false;
  bool has_unicode = false;
};

struct StyledLine {
  enum Style { kPlain, kBold, kFaint, kAlarm };

  std::string text;
  Style style = kPlain;
};

using StyledLines = std::vector<StyledLine>;

// Drops the columns in `expendable`, in that order, until it fits, and those that are empty. The
// header is faint.
StyledLines LayOutTable(Table table, const std::vector<size_t>& expendable, size_t columns);

// Breaks a text between words.
StyledLines Wrap(const StyledLine& line, size_t columns);

// Keeps `rows` lines at most; the last of them then says how many more there are.
void Abridge(StyledLines& lines, size_t rows);

// With control characters replaced, cut to the canvas, and in its colours.
std::vector<std::string> Paint(const StyledLines& lines, const Canvas& canvas);

}  // namespace truepeak

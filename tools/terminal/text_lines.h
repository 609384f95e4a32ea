#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/writers/document.h"

// Styled text for a terminal, in lines that can be cut to its width.
namespace truepeak {

// The size and abilities of the output. The defaults suit a file.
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

// Lays a table out in at most `columns` characters. Empty columns are dropped, and then as many of
// `expendable` as necessary, in that order. The header is faint.
StyledLines LayOutTable(Table table, const std::vector<size_t>& expendable, size_t columns);

StyledLines Wrap(const StyledLine& line, size_t columns);

// Keeps at most `rows` lines. If any are cut, the last line says how many.
void Abridge(StyledLines& lines, size_t rows);

// The lines as they are to be printed: cut to the canvas, coloured, and with no control characters.
std::vector<std::string> Paint(const StyledLines& lines, const Canvas& canvas);

}  // namespace truepeak

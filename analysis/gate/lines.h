#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/explain/attribution.h"

namespace truepeak::gate {

// What one line of code holds, in terms that outlast the run and the checkout's path.
struct Line {
  // Without its folder. A binary's name where there is no source, and empty where there is no code.
  std::string file;
  // 0 if it is unknown.
  uint32_t number = 0;
  // Or for what has no code, its label: "small blocks".
  std::string function;
  // Of the line's text, less its spaces. Empty if the text is unknown.
  std::string text_hash;
  int64_t bytes = 0;
  // For a peak: the most that it held at any moment of that step or interval. Never below `bytes`.
  int64_t highest_bytes = 0;

  using Key = std::tuple<std::string, uint32_t, std::string, std::string>;
  Key key() const { return {file, number, function, text_hash}; }

  bool is_small_blocks() const { return file.empty() && function == "small blocks"; }

  // "model.py:88", "libc10.so" or "small blocks".
  std::string Place() const;
};

// With no bytes.
Line LineOf(const Holder& holder);

// Joins the layers and passes of each line, and its entry among `highs`. In order of file and line.
std::vector<Line> LinesOf(std::span<const Holder> holders, std::span<const Line> highs = {});

struct LineChange {
  // As it is now; or if it is gone, as it was, with no bytes.
  Line line;
  int64_t bytes_before = 0;
  int64_t highest_bytes_before = 0;

  int64_t gain_bytes() const { return line.bytes - bytes_before; }
};

// Pairs each line with what it was, even if it has moved. The largest gain comes first.
std::vector<LineChange> CompareLines(std::vector<Line> before, std::vector<Line> after);

}  // namespace truepeak::gate

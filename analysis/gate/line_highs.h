#pragma once

#include <span>
#include <vector>

#include "analysis/causes/attribution.h"
#include "analysis/gate/lines.h"

namespace truepeak::gate {

// A stretch of a process's time, and the series that is of interest there. Not a sampled one.
struct Stretch {
  const Window* window = nullptr;
  Series series = 0;
};

// For each stretch, every line that held memory in it, with `highest_bytes` and no `bytes`. It
// replays the trace once, up to the end of the last. A summary does not know them, and gives none.
std::vector<std::vector<Line>> FindLineHighs(const TraceFile& file,
                                             std::span<const Stretch> stretches,
                                             Attribution& attribution);

}  // namespace truepeak::gate

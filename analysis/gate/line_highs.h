#pragma once

#include <span>
#include <vector>

#include "analysis/explain/attribution.h"
#include "analysis/gate/lines.h"

namespace truepeak::gate {

// An interval of a process's time, and the series that is of interest there. Not a sampled one.
struct SeriesInterval {
  const Interval* interval = nullptr;
  Series series = 0;
};

// For each interval, every line that held memory in it, with `highest_bytes` and no `bytes`. It
// replays the trace once, up to the end of the last. A summary does not know them, and gives none.
std::vector<std::vector<Line>> FindLineHighs(const TraceFile& file,
                                             std::span<const SeriesInterval> intervals,
                                             Attribution& attribution);

}  // namespace truepeak::gate

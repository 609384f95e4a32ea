#pragma once

#include <span>

#include "analysis/replay/snapshots.h"
#include "analysis/symbols/symbols.h"
#include "tools/html/encoding.h"
#include "tools/html/moments.h"
#include "tools/html/stack_table.h"

namespace truepeak::html {

// An upper bound on how many peaks' holders fit in the budget. It limits the number of snapshots
// that are taken, since they are all in memory at once.
constexpr size_t MostPeaksWithin(size_t budget_bytes) {
  constexpr size_t kSmallSnapshotBytes = 500;
  return std::min<size_t>(1000, budget_bytes / kSmallSnapshotBytes + 1);
}

// What was live at as many of `peaks` as fit the budget, by series and place. `snapshots[i]` is of
// `peaks[i]`. Each entry has the largest holders by line, layer, scope and stack, and one sum for
// the other holders. What is added to `table` counts towards the budget.
Json HoldersFor(const ProcessReport& process, std::span<const WantedPeak> peaks,
                std::span<const Snapshot> snapshots, Symbols& symbols, StackTable& table,
                size_t budget_bytes);

}  // namespace truepeak::html

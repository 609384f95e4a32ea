#pragma once

#include <map>
#include <span>

#include "analysis/replay/curves.h"
#include "analysis/replay/snapshots.h"
#include "tools/html/encoding.h"
#include "tools/html/holder_table.h"
#include "tools/html/moments.h"

// Each function's budget includes what it adds to the HolderTable.
namespace truepeak::html {

// An upper bound on how many peaks' holders fit in the budget. It limits the number of snapshots
// that are taken, since they are all in memory at once.
constexpr size_t MostPeaksWithin(size_t budget_bytes) {
  constexpr size_t kSmallSnapshotBytes = 500;
  return std::min<size_t>(1000, budget_bytes / kSmallSnapshotBytes + 1);
}

// The limit of a HolderTimeline that usually fits in the budget.
constexpr size_t TimelineSizeWithin(size_t budget_bytes) {
  constexpr size_t kChangeBytes = 10;
  return budget_bytes / kChangeBytes;
}

// The holdings of a snapshot. If the budget runs out, the smallest are summed by role.
Json LiveAt(const Snapshot& snapshot, HolderTable& table, size_t budget_bytes);

// What was live at as many of `peaks` as fit the budget, by series and place. `snapshots[i]` is of
// `peaks[i]`.
Json PeaksFor(std::span<const WantedPeak> peaks, std::span<const Snapshot> snapshots,
              HolderTable& table, size_t budget_bytes);

// The HolderTimeline of each series, unless it does not fit the budget. Times count from
// `origin_ns`.
Json TimelinesFor(const std::map<Series, Composition>& compositions, uint64_t origin_ns,
                  uint64_t end_ns, HolderTable& table, size_t budget_bytes);

}  // namespace truepeak::html

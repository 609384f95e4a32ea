#include "analysis/growth/holder_history.h"

#include "ledger/summary/reducer.h"

namespace truepeak {

std::vector<StepEnd> EndsToSnapshot(const ProcessReport& process, std::span<const StepEnd> ends,
                                    size_t most) {
  std::vector<StepEnd> known;
  std::ranges::copy_if(ends, std::back_inserter(known), [&](const StepEnd& end) {
    return !process.summary || end.time_ns < process.summary->since_ns || KeepsEndOfStep(end.index);
  });
  if (known.size() <= most) return known;
  std::vector<StepEnd> chosen;
  const uint64_t first = known.front().index, length = known.back().index - first;
  for (size_t i = 0; i < most; ++i) {
    const StepEnd& end =
        *std::ranges::lower_bound(known, first + length * i / (most - 1), {}, &StepEnd::index);
    if (chosen.empty() || chosen.back().index != end.index) chosen.push_back(end);
  }
  return chosen;
}

}  // namespace truepeak

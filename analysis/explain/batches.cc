#include "analysis/explain/batches.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

namespace truepeak {

const Step* StepWithTheUsualBatch(const ProcessReport& process, const Step& step, Series series) {
  if (step.batch.empty()) return nullptr;
  std::vector<const Step*> others;
  std::map<std::string_view, size_t> counts;
  size_t most = 0;
  for (const Step& one : process.steps) {
    if (one.phase != step.phase || one.batch.empty()) continue;
    most = std::max(most, ++counts[one.batch]);
    if (one.index != step.index) others.push_back(&one);
  }
  if (most > 1 && counts[step.batch] == most) return nullptr;
  std::erase_if(others, [&](const Step* one) { return counts[one->batch] < most; });
  if (others.empty()) return nullptr;
  std::ranges::stable_sort(others, {}, [&](const Step* one) { return one->Of(series).peak; });
  return others[(others.size() - 1) / 2];
}

}  // namespace truepeak

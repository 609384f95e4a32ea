#include "analysis/replay/heap_blocks.h"

namespace truepeak {

void HeapBlocks::Grow() {
  const size_t capacity = 2 * entries_.size();
  const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(capacity));
  mask_ = capacity - 1;
  // While the table fits a core's cache, collisions are the cost, so it is kept sparse.
  constexpr size_t kMostInCache = size_t{1} << 15;
  most_ = capacity <= kMostInCache ? capacity / 6 : capacity / 3 * 2;
  for (const Entry& entry : old) {
    if (entry.is_used) entries_[Find(entry.address)] = entry;
  }
}

}  // namespace truepeak

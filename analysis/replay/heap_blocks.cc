#include "analysis/replay/heap_blocks.h"

namespace truepeak {

void HeapBlocks::Grow() {
  const size_t capacity = 2 * entries_.size();
  const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(capacity));
  mask_ = capacity - 1;
  // A table that fits in a core's cache is kept sparse, since collisions are then its main cost.
  constexpr size_t kMostInCache = size_t{1} << 15;
  most_ = capacity <= kMostInCache ? capacity / 6 : capacity / 3 * 2;
  for (const Entry& entry : old) {
    if (entry.is_used) entries_[Find(entry.address)] = entry;
  }
}

}  // namespace truepeak

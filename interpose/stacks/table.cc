#include "interpose/stacks/table.h"

#include "interpose/runtime/fork_safety.h"

namespace truepeak::stacks {

void Table::Set(uint64_t key, uint64_t value) {
  for (size_t level = 0; level < kLevels; ++level) {
    Entry* entries = MapOnce(levels_[level], SizeOf(level), /*is_for_children_too=*/true);
    if (entries == nullptr) return;
    for (size_t probe = 0; probe < kProbes; ++probe) {
      Entry& entry = entries[IndexOf(key, level, probe)];
      if (uint64_t found = 0;
          entry.key.compare_exchange_strong(found, key | 1) || found == (key | 1)) {
        return entry.value.store(value, std::memory_order_release);
      }
    }
  }
}

}  // namespace truepeak::stacks

#include "interpose/stacks/table.h"

#include "base/sys.h"

namespace truepeak::stacks {

void Table::Set(uint64_t key, uint64_t value) {
  for (size_t level = 0; level < kLevels; ++level) {
    Entry* entries = EnsureLevel(level);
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

Table::Entry* Table::EnsureLevel(size_t level) {
  Entry* entries = levels_[level].load(std::memory_order_acquire);
  if (entries != nullptr) return entries;
  const size_t size_bytes = SizeOf(level) * sizeof(Entry);
  auto* fresh = static_cast<Entry*>(sys::MapMemory(size_bytes));
  if (fresh == nullptr || levels_[level].compare_exchange_strong(entries, fresh)) return fresh;
  sys::Call(SYS_munmap, fresh, size_bytes);
  return entries;
}

}  // namespace truepeak::stacks

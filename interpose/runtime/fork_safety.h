#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstddef>

#include "base/sys.h"

// A child can be made without running pthread_atfork's handlers (_Fork, clone), so the kernel's
// help is needed to keep a child out of its parent's buffers.
namespace truepeak {

inline constinit bool children_start_afresh = false;

// Has the kernel zero these pages in every child. Needs Linux 4.14.
inline void ZeroInChildren(void* pages, size_t size) {
  children_start_afresh = sys::Call(SYS_madvise, pages, size, MADV_WIPEONFORK) == 0;
}

// Leaves a mapping out of children, provided that ZeroInChildren has made them forget it.
inline void KeepFromChildren(void* pages, size_t size) {
  if (children_start_afresh) sys::Call(SYS_madvise, pages, size, MADV_DONTFORK);
}

// Points `shared`, if it is still null, at `count` zeroed items, and returns it. Threads may race,
// and no lock is taken that a fork could leave held. Null if there is no memory.
template <typename Item>
Item* MapOnce(std::atomic<Item*>& shared, size_t count, bool is_for_children_too) {
  Item* earlier = shared.load(std::memory_order_acquire);
  if (earlier != nullptr) return earlier;
  auto* items = static_cast<Item*>(sys::MapMemory(count * sizeof(Item)));
  if (items != nullptr && !is_for_children_too) KeepFromChildren(items, count * sizeof(Item));
  if (items == nullptr || shared.compare_exchange_strong(earlier, items)) return items;
  sys::Call(SYS_munmap, items, count * sizeof(Item));
  return earlier;
}

}  // namespace truepeak

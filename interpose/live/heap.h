#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "proto/buffers.h"

// A running estimate of host.heap. `free` is not told a block's size, and a table of all blocks
// would double the cost of recording, so most blocks count by the size that the allocator gave
// them.
//
// That alone would be too high by their padding, and too low by the frees of blocks that were never
// counted, such as inherited ones. So some blocks are listed in a table: all large ones, and a
// small one with a chance in proportion to its size. Each corrects the total for all those that it
// stands for.
//
// The callers hold a Lease, which makes its slot theirs.
namespace truepeak::live::heap {

inline constexpr int kSampleBits = 14;
inline constexpr size_t kAlwaysListedBytes = size_t{1} << kSampleBits;

// A block, with the size that the allocator gave it, or kAlwaysListedBytes if that is not known.
struct Block {
  uintptr_t address;
  size_t usable_bytes;

  bool is_listed() const {
    return address * 0x9e3779b97f4a7c15 >> (64 - kSampleBits) < usable_bytes;
  }
};

int64_t BeginListed(Block block, size_t requested_bytes);
int64_t EndListed(Block block);

// These return a change of the total, for Add(). End a block before the allocator has it back.
inline int64_t Begin(Block block, size_t requested_bytes) {
  if (block.is_listed()) [[unlikely]] {
    return BeginListed(block, requested_bytes);
  }
  return static_cast<int64_t>(block.usable_bytes);
}

inline int64_t End(Block block) {
  if (block.is_listed()) [[unlikely]] {
    return EndListed(block);
  }
  return -static_cast<int64_t>(block.usable_bytes);
}

// In place of adding `change`, for a block that outlives its End() after all.
void UndoEnd(Block block, int64_t change);

// How far a stream's changes may add up before they reach the total.
inline constinit std::atomic<int64_t> pending_limit_bytes = 0;

// The more there are, the lower the limit.
void SetStreamCount(uint32_t count);

void Flush(Slot& slot);

inline void Add(Slot& slot, int64_t change) {
  const int64_t limit = pending_limit_bytes.load(std::memory_order_relaxed);
  slot.pending_heap_bytes += change;
  if (static_cast<uint64_t>(slot.pending_heap_bytes + limit) > static_cast<uint64_t>(2 * limit))
      [[unlikely]] {
    Flush(slot);
  }
}

struct Stretch {
  int64_t peak_bytes;
  int64_t end_bytes;
};

// The time since the last call.
Stretch Cut(Slot& slot);

// False once a block could not be listed, for lack of memory.
bool IsSound();

// For a new process, which counts only its own blocks.
void Reset();

}  // namespace truepeak::live::heap

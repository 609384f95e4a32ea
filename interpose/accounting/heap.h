#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "interpose/accounting/block_table.h"
#include "interpose/recorder/streams.h"

// A running estimate of host.heap. `free` is not told a block's size, and a table of all blocks
// would double the cost of recording, so most blocks count by the size that the allocator gave
// them.
//
// That alone would be too high by their padding, and too low by the frees of blocks that were never
// counted, such as inherited ones. So some blocks are listed in a table: all large ones, and a
// small one with a chance in proportion to its size. Each corrects the total for all those that it
// stands for.
//
// The largest blocks are no part of this total: each is posted to the accounts, with its stack.
//
// The callers hold a EventWriter, which makes its slot theirs.
namespace truepeak::live::heap {

// These have a stack by default.
inline constexpr size_t kLargeBlockBytes = 64 << 10;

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

struct Caller {
  Stream* stream;
  uint64_t ticks;
};

// Lists the block if it is one of those, and returns what it counts for.
CountedBlock Begin(Caller caller, Block block, size_t requested_bytes, StackId stack);

// Call it before the allocator has the block back.
CountedBlock End(Block block);

// For a block that outlives its End() after all.
void UndoEnd(Block block, CountedBlock counted);

// Counts the results of those in one move. For a block that is not listed, Add() is enough.
void Swap(Caller caller, CountedBlock ended, CountedBlock begun);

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

// The small blocks since the last call.
Stretch Cut(Slot& slot);

// False once a block could not be listed, for lack of memory.
bool IsSound();

// For a new process, which counts only its own blocks.
void Reset();

}  // namespace truepeak::live::heap

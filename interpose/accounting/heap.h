#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "interpose/accounting/block_table.h"
#include "interpose/recorder/streams.h"
#include "ledger/model/stack_id.h"

// A running estimate of host.heap. `free` is not told a block's size, and a table of all blocks
// would double the cost of recording, so most blocks count by the allocator's usable size.
//
// That alone would be too high by the padding, and too low by the frees of blocks that were never
// counted, such as inherited ones. So some blocks are listed in a table with their true size: all
// from 16 KiB, and smaller ones with a chance in proportion to their size. Each corrects the total
// for all the blocks that it stands for. Of 16 blocks of 1,000 bytes, with 1,024 usable:
//
//   15 are not listed, and count 1,024 each                       15,360
//   1 is listed, and counts 1,024 less 16 times the padding of 24    640
//                                                                 16,000
//
// Blocks from 64 KiB are no part of this total: each is posted to the LiveLedger, with its stack.
// So are the small blocks that DrawSample picks, though those stay in the total.
// Every caller here holds an EventWriter, and so has its stream's Slot to itself.
namespace truepeak::accounting::heap {

inline constexpr int kSampleBits = 14;
inline constexpr size_t kAlwaysListedBytes = size_t{1} << kSampleBits;

// A heap block with the allocator's usable size, or kAlwaysListedBytes if that is not known.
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

// Whether a new block is to be one of the sampled small blocks: true with a chance of its size in
// kLargeBlockBytes. Only a listed block can be, so the free of any other needs no lookup.
bool DrawSample(Block block, size_t requested_bytes);

// For a new block: puts it in the table if is_listed(), and returns what it counts for. A small
// block must have a `stack` only if it is a sample.
CountedBlock Begin(Caller caller, Block block, size_t requested_bytes, StackId stack);

// For a block that is being freed: returns what it counted for. Call it before the real free. A
// block that should be in the table, and is not, gets the stack kBeforeRecording.
CountedBlock End(Block block);

// For a block that outlives its End() after all, as when realloc fails.
void UndoEnd(Block block, CountedBlock counted);

// Applies the results of End() and Begin() as one change. For an unlisted block, Add() is enough.
void Swap(Caller caller, CountedBlock ended, CountedBlock begun);

// How far a stream's changes may add up in its Slot before they are added to the shared total. A
// turn ends there too, which bounds the error of dating its blocks early, in a sum over processes.
inline constinit std::atomic<int32_t> pending_limit_bytes = 0;

// Lowers `pending_limit_bytes` as streams are added, to bound what is pending in all of them.
void SetStreamCount(uint32_t count);

void Flush(Slot& slot);

// Does nothing and returns false if the change would pass `pending_limit_bytes`.
inline bool AddIfLittle(Slot& slot, int32_t change) {
  const int32_t limit = pending_limit_bytes.load(std::memory_order_relaxed);
  const int32_t pending = slot.pending_heap_bytes + change;
  if (static_cast<uint32_t>(pending + limit) > static_cast<uint32_t>(2 * limit)) return false;
  slot.pending_heap_bytes = pending;
  return true;
}

inline void Add(Slot& slot, int32_t change) {
  if (AddIfLittle(slot, change)) return;
  slot.pending_heap_bytes += change;
  Flush(slot);
}

struct PeakAndEnd {
  int64_t peak_bytes;
  int64_t end_bytes;
};

// The peak of the small blocks' total since the last call, and its present level.
PeakAndEnd TakePeakAndEnd(Slot& slot);

// The small blocks' total, less what the streams have pending.
int64_t SmallBlocksBytes();

const BlockTable& ListedBlocks();

// False once a block could not be listed, for lack of memory.
bool HasAllBlocks();

// For a new recording in this process. Other threads may still be counting for the last one.
void Clear();

// For a forked child, which counts only its own blocks.
void Reset();

}  // namespace truepeak::accounting::heap

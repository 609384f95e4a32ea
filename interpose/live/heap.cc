#include "interpose/live/heap.h"

#include <algorithm>
#include <new>
#include <utility>

#include "interpose/live/block_table.h"

namespace truepeak::live::heap {
namespace {

constexpr int64_t kPendingBytesOfOne = 32 * 1024;
constexpr int64_t kPendingBytesOfAll = 512 * 1024;

struct Totals {
  BlockTable listed;
  std::atomic<bool> lost_a_block;
  alignas(64) std::atomic<int64_t> level_bytes;
  std::atomic<int64_t> peak_bytes;
};

constinit Totals totals = {};

// What a listed block counts for, given what it should have counted for by itself.
int64_t Corrected(Block block, int64_t true_bytes) {
  if (block.usable_bytes >= kAlwaysListedBytes) return true_bytes;
  const auto usable_bytes = static_cast<int64_t>(block.usable_bytes);
  return usable_bytes + (true_bytes - usable_bytes) * int64_t{kAlwaysListedBytes} / usable_bytes;
}

void List(Block block, int64_t counted_bytes) {
  if (!totals.listed.Insert(block.address, counted_bytes)) totals.lost_a_block = true;
}

void RaisePeak(int64_t bytes) {
  int64_t peak = totals.peak_bytes.load(std::memory_order_relaxed);
  while (bytes > peak && !totals.peak_bytes.compare_exchange_weak(peak, bytes)) continue;
}

}  // namespace

int64_t BeginListed(Block block, size_t requested_bytes) {
  // As in a replay, it replaces a block whose free was not seen.
  const int64_t replaced_bytes = totals.listed.Take(block.address).value_or(0);
  const int64_t counted_bytes = Corrected(block, static_cast<int64_t>(requested_bytes));
  List(block, counted_bytes);
  return counted_bytes - replaced_bytes;
}

int64_t EndListed(Block block) {
  const std::optional<int64_t> counted_bytes = totals.listed.Take(block.address);
  return -(counted_bytes ? *counted_bytes : Corrected(block, 0));
}

void UndoEnd(Block block, int64_t change) {
  if (block.is_listed()) List(block, -change);
}

void SetStreamCount(uint32_t count) {
  pending_limit_bytes = std::min(kPendingBytesOfOne, kPendingBytesOfAll / count);
}

void Flush(Slot& slot) {
  RaisePeak(totals.level_bytes += std::exchange(slot.pending_heap_bytes, 0));
}

Stretch Cut(Slot& slot) {
  Flush(slot);
  const int64_t end_bytes = std::max<int64_t>(totals.level_bytes, 0);
  const int64_t peak_bytes = totals.peak_bytes.exchange(end_bytes);
  return {std::max(peak_bytes, end_bytes), end_bytes};
}

bool IsSound() { return !totals.lost_a_block; }

void Reset() { new (&totals) Totals{}; }

}  // namespace truepeak::live::heap

#include "interpose/accounting/heap.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

#include "interpose/accounting/posted_event.h"
#include "interpose/accounting/queue.h"
#include "interpose/recorder/recorder.h"
#include "proto/message_writer.h"

namespace truepeak::accounting::heap {
namespace {

constexpr uint32_t kPendingBytesOfOne = 8 * 1024;
constexpr uint32_t kPendingBytesOfAll = 512 * 1024;
constexpr int64_t kMostUnpostedBytes = 1024 * 1024;

struct Totals {
  BlockTable listed;
  std::atomic<bool> lost_a_block;
  alignas(64) std::atomic<int64_t> level_bytes;
  std::atomic<int64_t> peak_bytes;
  std::atomic<int64_t> last_taken_bytes;
};

constinit Totals totals = {};

// The bytes that a listed block adds to the estimate, correction included: see heap.h.
int64_t Corrected(Block block, int64_t true_bytes) {
  if (block.usable_bytes >= kAlwaysListedBytes) return true_bytes;
  const auto usable_bytes = static_cast<int64_t>(block.usable_bytes);
  return usable_bytes + (true_bytes - usable_bytes) * int64_t{kAlwaysListedBytes} / usable_bytes;
}

void List(Block block, CountedBlock counted) {
  if (!totals.listed.Insert(block.address, counted)) totals.lost_a_block = true;
}

int64_t AddPending(Slot& slot) {
  const int64_t bytes = totals.level_bytes += std::exchange(slot.pending_heap_bytes, 0);
  int64_t peak = totals.peak_bytes.load(std::memory_order_relaxed);
  while (bytes > peak && !totals.peak_bytes.compare_exchange_weak(peak, bytes)) continue;
  return bytes;
}

bool IsSample(CountedBlock block) {
  return block.stack != kNoStack && block.stack != kBeforeRecording &&
         block.bytes < kLargeBlockBytes;
}

// Initial-exec, because the other TLS models may call malloc.
constinit thread_local uint64_t draw_count __attribute__((tls_model("initial-exec"))) = 0;

}  // namespace

bool DrawSample(Block block, size_t requested_bytes) {
  if (requested_bytes >= kLargeBlockBytes || !block.is_listed()) return false;
  // The address decides what is listed, and a loop may get the same address each time. This second
  // draw does not repeat itself, and supplies the rest of the chance: about a quarter.
  uint64_t random = (block.address + ++draw_count * 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
  random = (random ^ random >> 32) * 0x94d049bb133111eb >> 32;
  const uint64_t range =
      std::min(block.usable_bytes, kAlwaysListedBytes) * (kLargeBlockBytes / kAlwaysListedBytes);
  return random * range >> 32 < requested_bytes;
}

CountedBlock Begin(Caller caller, Block block, size_t requested_bytes, StackId stack) {
  if (!block.is_listed()) return {static_cast<int64_t>(block.usable_bytes)};
  // As in a replay, a new block replaces one at the same address whose free was not seen.
  if (const auto replaced = totals.listed.Take(block.address)) Swap(caller, *replaced, {});
  const CountedBlock counted{Corrected(block, static_cast<int64_t>(requested_bytes)), stack};
  List(block, counted);
  return counted;
}

CountedBlock End(Block block) {
  if (!block.is_listed()) return {static_cast<int64_t>(block.usable_bytes)};
  return totals.listed.Take(block.address)
      .value_or(CountedBlock{Corrected(block, 0), kBeforeRecording});
}

void UndoEnd(Block block, CountedBlock counted) {
  if (block.is_listed()) List(block, counted);
}

void Swap(Caller caller, CountedBlock ended, CountedBlock begun) {
  char buffer[64];
  MessageWriter posted(buffer);
  const auto small_part = [&](CountedBlock block, uint32_t bytes_field, uint32_t stack_field) {
    if (block.bytes < kLargeBlockBytes) return static_cast<int32_t>(block.bytes);
    posted.Uint(bytes_field, block.bytes).Uint(stack_field, block.stack);
    return 0;
  };
  Add(*caller.stream->slot, small_part(begun, kBegunBytesField, kBegunStackField) -
                                small_part(ended, kEndedBytesField, kEndedStackField));
  const uint32_t kind = posted.view().empty() ? kSampledBlocks : kLargeBlocks;
  if (IsSample(ended)) posted.Uint(kEndedSampleField, ended.stack);
  if (IsSample(begun)) posted.Uint(kBegunSampleField, begun.stack);
  if (!posted.view().empty()) Post(kind, posted.view(), caller.ticks, kNoStack, *caller.stream);
}

void SetStreamCount(uint32_t count) {
  pending_limit_bytes =
      static_cast<int32_t>(std::min(kPendingBytesOfOne, kPendingBytesOfAll / count));
}

void Flush(Slot& slot) {
  const int64_t bytes = AddPending(slot);
  // A kill loses changes that were not yet posted, so a large change forces an early Sample.
  if (recorder::HasSummary() && std::abs(bytes - totals.last_taken_bytes) > kMostUnpostedBytes) {
    recorder::state.next_sample_ticks = 0;
  }
}

PeakAndEnd TakePeakAndEnd(Slot& slot) {
  const int64_t bytes = AddPending(slot);
  totals.last_taken_bytes.store(bytes, std::memory_order_relaxed);
  const int64_t end_bytes = std::max<int64_t>(bytes, 0);
  const int64_t peak_bytes = totals.peak_bytes.exchange(end_bytes);
  return {std::max(peak_bytes, end_bytes), end_bytes};
}

int64_t SmallBlocksBytes() { return std::max<int64_t>(totals.level_bytes, 0); }

const BlockTable& ListedBlocks() { return totals.listed; }

bool HasAllBlocks() { return !totals.lost_a_block; }

void Clear() {
  totals.listed.Clear();
  totals.lost_a_block = false;
  totals.level_bytes = totals.peak_bytes = totals.last_taken_bytes = 0;
}

void Reset() { new (&totals) Totals{}; }

}  // namespace truepeak::accounting::heap

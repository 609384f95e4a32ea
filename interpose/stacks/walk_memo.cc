#include "interpose/stacks/walk_memo.h"

#include <atomic>

namespace truepeak::stacks::walk_memo {
namespace {

constexpr size_t kSets = 64;
// Entries in a set. Several are needed: walks that start at the same address share a key.
constexpr size_t kWays = 8;
constexpr auto kRelaxed = std::memory_order_relaxed;

struct alignas(64) Entry {
  // Odd while the entry is being written.
  std::atomic<uint64_t> version;
  std::atomic<uint64_t> key;
  std::atomic<uint64_t> result;
  std::atomic<uint64_t> size;
  std::atomic<uint64_t> readings[Readings::kCapacity];
};

struct Set {
  // The high half of each entry's key, so that a lookup can skip most entries without loading them.
  std::atomic<uint32_t> tags[kWays];
  std::atomic<uint32_t> next_way;
};

constinit Set sets[kSets] = {};
constinit Entry entries[kWays][kSets] = {};

uint32_t TagOf(uint64_t key) { return key >> 32; }

// Whether the stack still has the entry's words. Another thread may be rewriting the entry, so its
// distances may be wrong, and only pages that are known to be readable are read.
bool StillHolds(const Entry& entry, uintptr_t start, const StackMemory& stack) {
  constexpr uint64_t kValueMask = (uint64_t{1} << Readings::kValueBits) - 1;
  for (const std::atomic<uint64_t>& stored : std::span(entry.readings, entry.size.load(kRelaxed))) {
    const uint64_t reading = stored.load(kRelaxed);
    const uintptr_t address = start + (reading >> Readings::kValueBits) * sizeof(uintptr_t);
    if (stack.ReadKnown(address) != (reading & kValueMask)) return false;
  }
  return true;
}

}  // namespace

void Remember(uint64_t key, const Readings& readings, uint64_t result) {
  if (readings.is_spoilt()) return;
  Set& set = sets[key % kSets];
  const size_t way = set.next_way.fetch_add(1, kRelaxed) % kWays;
  Entry& entry = entries[way][key % kSets];
  uint64_t version = entry.version.load(kRelaxed);
  if (version % 2 != 0 || !entry.version.compare_exchange_strong(version, version + 1)) return;
  std::atomic_thread_fence(std::memory_order_release);
  entry.key.store(key, kRelaxed);
  entry.result.store(result, kRelaxed);
  entry.size.store(readings.all().size(), kRelaxed);
  std::atomic<uint64_t>* next = entry.readings;
  for (const uint64_t reading : readings.all()) next++->store(reading, kRelaxed);
  entry.version.store(version + 2, std::memory_order_release);
  set.tags[way].store(TagOf(key), kRelaxed);
}

std::optional<uint64_t> Recall(uint64_t key, uintptr_t start, const StackMemory& stack) {
  for (size_t way = 0; way < kWays; ++way) {
    if (sets[key % kSets].tags[way].load(kRelaxed) != TagOf(key)) continue;
    const Entry& entry = entries[way][key % kSets];
    const uint64_t version = entry.version.load(std::memory_order_acquire);
    if (version % 2 != 0 || entry.key.load(kRelaxed) != key) continue;
    if (!StillHolds(entry, start, stack)) continue;
    const uint64_t result = entry.result.load(kRelaxed);
    std::atomic_thread_fence(std::memory_order_acquire);
    if (entry.version.load(kRelaxed) == version) return result;
  }
  return std::nullopt;
}

}  // namespace truepeak::stacks::walk_memo

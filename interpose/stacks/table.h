#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace truepeak::stacks {

// Folds a value into a hash.
inline uint64_t Mix(uint64_t hash, uint64_t value) {
  const auto product =
      static_cast<unsigned __int128>(hash ^ value ^ 0x9e3779b97f4a7c15) * 0xd6e8feb86659fd93;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// A map from 64-bit hashes to nonzero values, for all threads. It takes no lock, and is safe in a
// signal handler and across a fork. It never removes a key; once it is full, new ones are dropped.
class Table {
 public:
  // 0 if the key has no value.
  uint64_t Get(uint64_t key) const {
    for (size_t level = 0; level < kLevels; ++level) {
      const Entry* entries = levels_[level].load(std::memory_order_acquire);
      if (entries == nullptr) return 0;
      for (size_t probe = 0; probe < kProbes; ++probe) {
        const Entry& entry = entries[IndexOf(key, level, probe)];
        const uint64_t found = entry.key.load(std::memory_order_relaxed);
        if (found == (key | 1)) return entry.value.load(std::memory_order_acquire);
        if (found == 0) return 0;
      }
    }
    return 0;
  }

  void Set(uint64_t key, uint64_t value);

  void Prefetch(uint64_t key) const {
    for (size_t level = 0; level < kLevels; ++level) {
      const Entry* entries = levels_[level].load(std::memory_order_relaxed);
      if (entries == nullptr) return;
      __builtin_prefetch(&entries[IndexOf(key, level, 0)]);
    }
  }

 private:
  struct Entry {
    std::atomic<uint64_t> key;
    std::atomic<uint64_t> value;
  };

  // A key goes to the first level that has room near its place, so entries never move. Each level
  // is four times the one before: from 64 KiB to 64 MiB.
  static constexpr size_t kLevels = 6;
  static constexpr size_t kProbes = 4;

  static constexpr size_t SizeOf(size_t level) { return size_t{4096} << (2 * level); }

  // The probes of a level share a cache line.
  static size_t IndexOf(uint64_t key, size_t level, size_t probe) {
    return ((key >> (1 + 7 * level)) ^ probe) & (SizeOf(level) - 1);
  }

  std::atomic<Entry*> levels_[kLevels] = {};
};

// A Table for ids that never go out of date, with a small cache in front. Imports fill a Table's
// first levels, so a key that a training step needs would be sought on a cold page of each level.
//
// A step asks for the same keys in the same order as the step before, by when the cache's lines
// have gone cold too. So each lookup prefetches the place that came after it last time.
class CachedTable {
 public:
  // `previous_place` is the calling thread's, for this table. It starts as 0.
  uint32_t Get(uint64_t key, uint16_t& previous_place) {
    const auto place = static_cast<uint16_t>(key >> (64 - kRecentBits));
    Recent& recent = recent_[place];
    __builtin_prefetch(&recent_[recent.next_place.load(std::memory_order_relaxed)]);
    std::atomic<uint16_t>& link = recent_[std::exchange(previous_place, place)].next_place;
    if (link.load(std::memory_order_relaxed) != place) link.store(place, std::memory_order_relaxed);

    uint32_t id = recent.id.load(std::memory_order_acquire);
    if (recent.check.load(std::memory_order_acquire) == (key ^ Mix(0, id))) return id;
    id = table_.Get(key);
    if (id == 0) return 0;
    recent.id.store(id, std::memory_order_release);
    recent.check.store(key ^ Mix(0, id), std::memory_order_release);
    return id;
  }

  void Set(uint64_t key, uint32_t id) { table_.Set(key, id); }

 private:
  static constexpr int kRecentBits = 12;

  // If two threads each write half of it, it matches no key.
  struct Recent {
    std::atomic<uint64_t> check;
    std::atomic<uint32_t> id;
    std::atomic<uint16_t> next_place;
  };

  Table table_;
  Recent recent_[1 << kRecentBits] = {};
};

}  // namespace truepeak::stacks

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "proto/buffers.h"

namespace truepeak {

// The high bits of a byte in Chunk.kinds say where the record's address is to be found.
namespace address_source {
inline constexpr uint8_t kKindBits = 0x0f;
// In Chunk.address_deltas.
inline constexpr uint8_t kDelta = 0x00;
// BlockHistory::LatestFreed, or BlockHistory::next_address.
inline constexpr uint8_t kLatestFreed = 0x10;
inline constexpr uint8_t kNext = 0x20;
// The chunk's Nth latest block, where N is in Chunk.block_distances.
inline constexpr uint8_t kEarlierBlock = 0x30;
// The whole byte is this plus N, and the record is a FREE of the Nth latest block.
inline constexpr uint8_t kFreeOfRecentBlock = 0x80;
}  // namespace address_source

// The blocks that a chunk has allocated so far, from which its encoder and its decoder make the
// same guesses at the next address. The guesses imitate glibc's malloc, but a wrong one only costs
// room. docs/trace-format.md has the rules.
class BlockHistory {
 public:
  // Blocks are numbered from 1. 0 is no block, and has the address 0.
  using Number = uint16_t;
  static_assert(Slot::kWordCount < UINT16_MAX);

  // Call it before each chunk. A chunk may add Slot::kWordCount blocks.
  void Clear() {
    count_ = 0;
    next_address_ = addresses_[0] = 0;
    freed_before_[0] = 0;
    std::ranges::fill(latest_freed_, 0);
  }

  size_t count() const { return count_; }
  uint64_t AddressOf(size_t block) const { return addresses_[block]; }

  // Of the blocks of about this size that are still free, the address of the one freed last.
  uint64_t LatestFreed(uint64_t size_bytes) const {
    return addresses_[latest_freed_[ClassOf(size_bytes)]];
  }

  // Just behind the latest block that was not taken from LatestFreed().
  uint64_t next_address() const { return next_address_; }

  // Adds a block at LatestFreed(size_bytes).
  void Reuse(uint64_t size_bytes) {
    Number& latest = latest_freed_[ClassOf(size_bytes)];
    const uint64_t address = addresses_[latest];
    latest = freed_before_[latest];
    Append(address, size_bytes);
  }

  void Add(uint64_t address, uint64_t size_bytes) {
    next_address_ = address + std::max<uint64_t>((size_bytes + 23) & ~uint64_t{15}, 32);
    Append(address, size_bytes);
  }

  void Free(size_t block) {
    Number& latest = latest_freed_[classes_[block]];
    freed_before_[block] = latest;
    latest = static_cast<Number>(block);
  }

 private:
  static constexpr uint64_t kLastClass = 127;

  static uint8_t ClassOf(uint64_t size_bytes) {
    return std::clamp<uint64_t>((size_bytes + 7) / 16, 1, kLastClass);
  }

  void Append(uint64_t address, uint64_t size_bytes) {
    const size_t block = ++count_;
    addresses_[block] = address;
    classes_[block] = ClassOf(size_bytes);
  }

  size_t count_;
  uint64_t next_address_;
  // Each class of sizes has a list of its freed blocks, which is linked by `freed_before_`.
  Number latest_freed_[kLastClass + 1];
  Number freed_before_[Slot::kWordCount + 1];
  uint8_t classes_[Slot::kWordCount + 1];
  uint64_t addresses_[Slot::kWordCount + 1];
};

}  // namespace truepeak

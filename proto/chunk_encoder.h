#pragma once

#include <span>
#include <string_view>

#include "proto/buffers.h"

namespace truepeak {

// Turns a slot's records into a Chunk message. It needs no initialisation and never allocates.
class ChunkEncoder {
 public:
  // The result is valid until the next call. `records` must be whole events.
  std::string_view Encode(std::span<const Record> records);

  // From the first to the last event of the latest chunk.
  uint64_t elapsed_ticks() const { return elapsed_ticks_; }

 private:
  static constexpr size_t kMaxColumnBytes = Slot::kCapacity * 10;

  uint64_t elapsed_ticks_;
  char kinds_[Slot::kCapacity];
  char ticks_[kMaxColumnBytes];
  char addresses_[kMaxColumnBytes];
  char sizes_[kMaxColumnBytes];
  char stacks_[kMaxColumnBytes];
  // A heap record takes at most 31 bytes, and an Event less for each of its records.
  char message_[Slot::kCapacity * 32];
};

}  // namespace truepeak

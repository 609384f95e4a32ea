#pragma once

#include <array>
#include <string_view>

#include "proto/block_history.h"
#include "proto/buffers.h"

namespace truepeak {

struct EncodedChunk {
  std::string_view message;
  // Where to cut the message, since each large column compresses better alone.
  std::array<size_t, 6> part_ends;
  // Whether the chunk defines any part of a stack.
  bool has_definitions;
  // The chunk's thread did little but allocate, so speed counts for more than size.
  bool is_hurried;
};

// Turns a slot's records into a Chunk message. It is valid when zeroed, and never allocates.
class ChunkEncoder {
 public:
  // The result is valid until the next call. `records` must fit in a Slot.
  EncodedChunk Encode(RecordList records);

 private:
  // A Record has at most one value in a column. Addresses take at most 7 bytes for each word.
  static constexpr size_t kMaxColumnBytes = Slot::kCapacity * 10;
  static constexpr int kHashBits = 12;

  struct Columns;

  bool IsHurried(uint64_t first_ticks, uint64_t last_ticks, size_t record_count);
  template <bool kGuessesAddresses>
  Columns MakeColumns(RecordList records, int address_shift);

  // See IsHurried. 0 before the first chunk.
  uint64_t paid_until_ticks_ = 0;
  char kinds_[Slot::kWordCount];
  char tick_deltas_[kMaxColumnBytes];
  char tick_runs_[Slot::kWordCount];
  char distances_[Slot::kWordCount * 3];
  char addresses_[Slot::kWordCount * 7];
  char sizes_[kMaxColumnBytes];
  char stacks_[kMaxColumnBytes];
  BlockHistory history_;
  // By the hash of an address, its latest block in `history_`. That may be of an earlier chunk.
  BlockHistory::Number blocks_[1 << kHashBits];
  // A word encodes to at most 11 bytes.
  char message_[Slot::kWordCount * 11 + 128];
};

}  // namespace truepeak

#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "analysis/read/event.h"
#include "analysis/read/message_arena.h"
#include "analysis/read/trace_file.h"

namespace truepeak {

// Turns the columns of one stream's chunks back into events.
class ChunkDecoder {
 public:
  explicit ChunkDecoder(uint32_t stream) { event.stream = stream; }

  // If the chunk cannot be decoded, it returns false and acts as if the chunk were empty.
  bool Load(const TraceFile& file, const ChunkLocation& location);

  bool AtChunkEnd() const { return next_.kind >= chunk_->kinds().size(); }

  // How many of the chunk's entries have been decoded.
  size_t position() const { return next_.kind; }

  // Decodes one entry into `event`. False for a STACK entry, which belongs to the next event.
  bool Decode() {
    if (next_.kind == next_.run_end) {
      next_.run_end += chunk_->tick_runs().empty() ? 1 : chunk_->tick_runs(next_.run);
      event.ticks += chunk_->tick_deltas(next_.run++) << chunk_->tick_shift();
    }
    event.kind = static_cast<trace::RecordKind>(chunk_->kinds()[next_.kind++]);
    if (event.kind == trace::STACK) {
      given_stack_ = chunk_->stacks(next_.stack++);
      return false;
    }
    event.stack = std::exchange(given_stack_, kNoStack);
    if (event.kind == trace::EVENT) {
      event.detail = &chunk_->events(next_.event++);
      return true;
    }
    event.detail = nullptr;
    next_.address_base += chunk_->address_deltas(next_.address++);
    event.address = next_.address_base << chunk_->address_shift();
    event.size_bytes = HasSize(event.kind) ? chunk_->sizes(next_.size++) : 0;
    return true;
  }

  // Whether enough of the next entries have the ticks of `event` for DecodeBurst to pay.
  bool HasBurst() const { return next_.kind + 4 <= next_.run_end; }

  // See EventReader::TakeBurst. It leaves `event` as it is.
  uint64_t DecodeBurst(uint64_t most, auto on_allocate, auto on_free, auto prefetch) {
    constexpr uint64_t kLookahead = 6;
    const char* kinds = chunk_->kinds().data() + next_.kind;
    const int64_t* address_deltas = chunk_->address_deltas().data() + next_.address;
    const uint64_t* sizes = chunk_->sizes().data();
    const uint32_t shift = chunk_->address_shift();
    uint64_t address = next_.address_base;
    int size = next_.size;
    most = std::min<uint64_t>(most, next_.run_end - next_.kind);
    const auto addresses_left =
        static_cast<uint64_t>(chunk_->address_deltas_size() - next_.address);
    uint64_t later_address = address;
    for (uint64_t i = 0; i < std::min(kLookahead, addresses_left); ++i) {
      later_address += address_deltas[i];
    }
    uint64_t count = 0;
    for (; count < most; ++count) {
      if (count + kLookahead < addresses_left) {
        prefetch((later_address += address_deltas[count + kLookahead]) << shift);
      }
      if (kinds[count] == trace::ALLOCATE) {
        if (!on_allocate((address + address_deltas[count]) << shift, sizes[size])) break;
        ++size;
      } else if (kinds[count] != trace::FREE ||
                 !on_free((address + address_deltas[count]) << shift)) {
        break;
      }
      address += address_deltas[count];
    }
    next_.kind += count;
    next_.address += static_cast<int>(count);
    next_.size = size;
    next_.address_base = address;
    return count;
  }

  Event event;

 private:
  // Branch-free, so that the loop in ColumnsAgree can be vectorized.
  static bool HasSize(uint8_t kind) {
    return (int{kind == trace::ALLOCATE} | int{kind == trace::REALLOCATE_TO} |
            int{IsSummaryKind(kind)}) != 0;
  }
  bool ColumnsAgree() const;

  MessageArena arena_;
  trace::Chunk* chunk_ = arena_.New<trace::Chunk>();
  // The next index to read in each column.
  struct {
    size_t kind = 0;
    // The next run of records with the same ticks, and the record that begins it.
    int run = 0;
    size_t run_end = 0;
    int address = 0;
    int size = 0;
    int event = 0;
    int stack = 0;
    uint64_t address_base = 0;
  } next_;
  // The stack for the next event. It outlives the chunk, since a copy of an open buffer may end
  // between a stack and its event.
  StackId given_stack_ = kNoStack;
};

// The warning for a chunk that ChunkDecoder could not load.
Warning UndecodableChunk(const TraceFile& file, const ChunkLocation& location);

}  // namespace truepeak

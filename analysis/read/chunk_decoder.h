#pragma once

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
    event.kind = static_cast<trace::RecordKind>(chunk_->kinds()[next_.kind]);
    event.ticks += chunk_->tick_deltas(static_cast<int>(next_.kind++)) << chunk_->tick_shift();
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

  Event event;

 private:
  // Branch-free, so that the loop in ColumnsAgree can be vectorized.
  static bool HasSize(uint8_t kind) {
    return (int{kind == trace::ALLOCATE} | int{kind == trace::REALLOCATE_TO} |
            int{IsSummaryKind(kind)}) != 0;
  }
  bool ExpandRepeats();
  bool ColumnsAgree() const;

  MessageArena arena_;
  trace::Chunk* chunk_ = arena_.New<trace::Chunk>();
  // The next index to read in each column.
  struct {
    size_t kind = 0;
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

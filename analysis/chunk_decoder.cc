#include "analysis/chunk_decoder.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "analysis/limits.h"
#include "proto/buffers.h"

namespace truepeak {

bool ChunkDecoder::Load(const TraceFile& file, const ChunkLocation& location) {
  next_ = {};
  ticks = 0;
  chunk_ = arena_.New<trace::Chunk>();
  // A column that grows leaves its old copies in the arena.
  const auto records = static_cast<int>(
      std::min<uint64_t>(location.end_record - location.first_record, Slot::kCapacity));
  chunk_->mutable_tick_deltas()->Reserve(records);
  chunk_->mutable_address_deltas()->Reserve(records);
  chunk_->mutable_sizes()->Reserve(records);
  if (ReadChunk(file, location, *chunk_) && ColumnsAgree() && IsWithinLimits(*chunk_)) return true;
  chunk_->Clear();
  return false;
}

bool ChunkDecoder::ColumnsAgree() const {
  int events = 0;
  int sizes = 0;
  int stacks = 0;
  bool known = true;
  for (const char kind : chunk_->kinds()) {
    known &= kind >= trace::ALLOCATE && kind <= trace::KEEP;
    stacks += kind == trace::STACK ? 1 : 0;
    events += kind == trace::EVENT ? 1 : 0;
    sizes += HasSize(kind) ? 1 : 0;
  }
  const auto count = static_cast<int>(chunk_->kinds().size());
  return known && chunk_->tick_deltas_size() == count && chunk_->events_size() == events &&
         chunk_->address_deltas_size() == count - events - stacks &&
         chunk_->sizes_size() == sizes && chunk_->stacks_size() == stacks &&
         chunk_->address_shift() < 64;
}

Warning UndecodableChunk(const TraceFile& file, const ChunkLocation& location) {
  return Loss("corrupt_trace", file.process.pid(),
              location.from_buffers.empty()
                  ? absl::StrFormat("%s: corrupt at byte %d: a chunk cannot be decoded, or has a "
                                    "size or a name beyond the limit",
                                    file.path.string(), location.offset)
                  : file.buffers_path.string() + ": corrupt: its events cannot be decoded");
}

}  // namespace truepeak

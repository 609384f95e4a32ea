#include "analysis/read/chunk_decoder.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "analysis/read/chunk_addresses.h"
#include "analysis/read/limits.h"
#include "proto/buffers.h"

namespace truepeak {
namespace {

bool RunsCoverTheRecords(const trace::Chunk& chunk) {
  if (chunk.tick_runs().empty()) return std::ssize(chunk.kinds()) == chunk.tick_deltas_size();
  uint64_t record_count = 0;
  for (const uint32_t length : chunk.tick_runs()) {
    if (length == 0) return false;
    record_count += length;
  }
  return chunk.tick_runs_size() == chunk.tick_deltas_size() && record_count == chunk.kinds().size();
}

}  // namespace

bool ChunkDecoder::Load(const TraceFile& file, const ChunkLocation& location) {
  next_ = {};
  event.ticks = 0;
  chunk_ = arena_.New<trace::Chunk>();
  // Reserve the columns: a column that grew would leave its old copies in the arena.
  const auto records = static_cast<int>(
      std::min<uint64_t>(location.end_record - location.first_record, Slot::kWordCount));
  chunk_->mutable_address_deltas()->Reserve(records);
  chunk_->mutable_sizes()->Reserve(records);
  if (ReadChunk(file, location, *chunk_) && RestoreAddresses(*chunk_) && ColumnsAgree() &&
      IsWithinLimits(*chunk_)) {
    return true;
  }
  chunk_->Clear();
  return false;
}

bool ChunkDecoder::ColumnsAgree() const {
  // Whether the columns' lengths fit the records' kinds. Branch-free, so that it is vectorized.
  int events = 0;
  int stacks = 0;
  int sizes = 0;
  int unknown = 0;
  for (const char kind : chunk_->kinds()) {
    unknown += static_cast<uint8_t>(kind - trace::ALLOCATE) > trace::KEEP - trace::ALLOCATE ? 1 : 0;
    stacks += kind == trace::STACK ? 1 : 0;
    events += kind == trace::EVENT ? 1 : 0;
    sizes += HasSize(kind) ? 1 : 0;
  }
  const auto count = static_cast<int>(chunk_->kinds().size());
  return unknown == 0 && RunsCoverTheRecords(*chunk_) && chunk_->events_size() == events &&
         chunk_->address_deltas_size() == count - events - stacks &&
         chunk_->sizes_size() == sizes && chunk_->stacks_size() == stacks &&
         chunk_->address_shift() < 64 && chunk_->tick_shift() < 64;
}

Warning UndecodableChunk(const TraceFile& file, const ChunkLocation& location) {
  return Warning(
      "corrupt_trace", file.process.pid(),
      location.from_buffers.empty()
          ? absl::StrFormat("%s: corrupt at byte %d: a chunk cannot be decoded, or has a "
                            "size or a name beyond the limit",
                            file.path.string(), location.offset)
          : file.buffers_path.string() + ": corrupt: its events cannot be decoded");
}

}  // namespace truepeak

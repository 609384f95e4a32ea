#include "analysis/read/chunk_decoder.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/str_format.h"
#include "analysis/read/limits.h"
#include "proto/buffers.h"

namespace truepeak {

bool ChunkDecoder::Load(const TraceFile& file, const ChunkLocation& location) {
  next_ = {};
  event.ticks = 0;
  chunk_ = arena_.New<trace::Chunk>();
  // Reserve the columns: a column that grew would leave its old copies in the arena.
  const auto records = static_cast<int>(
      std::min<uint64_t>(location.end_record - location.first_record, Slot::kCapacity));
  chunk_->mutable_tick_deltas()->Reserve(records);
  chunk_->mutable_address_deltas()->Reserve(records);
  chunk_->mutable_sizes()->Reserve(records);
  if (ReadChunk(file, location, *chunk_) && ExpandRepeats() && ColumnsAgree() &&
      IsWithinLimits(*chunk_)) {
    return true;
  }
  chunk_->Clear();
  return false;
}

// Undoes the compression of repeated addresses, so that every address has a delta of its own.
bool ChunkDecoder::ExpandRepeats() {
  if (chunk_->address_repeats().empty()) return true;
  auto& deltas = *chunk_->mutable_address_deltas();
  std::vector<uint64_t> addresses;
  addresses.reserve(chunk_->address_repeats_size());
  auto delta = deltas.cbegin();
  uint64_t latest_new = 0;
  for (const uint32_t distance : chunk_->address_repeats()) {
    if (distance > addresses.size() || (distance == 0 && delta == deltas.cend())) return false;
    addresses.push_back(distance == 0 ? latest_new += *delta++
                                      : addresses[addresses.size() - distance]);
  }
  if (delta != deltas.cend()) return false;
  deltas.Resize(chunk_->address_repeats_size(), 0);
  std::adjacent_difference(addresses.begin(), addresses.end(), deltas.begin());
  return true;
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
  return unknown == 0 && chunk_->tick_deltas_size() == count && chunk_->events_size() == events &&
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

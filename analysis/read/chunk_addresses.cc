#include "analysis/read/chunk_addresses.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <vector>

#include "proto/block_history.h"

namespace truepeak {
namespace {

namespace source = address_source;

// Both ways of restoring give the addresses without their low `address_shift` bits.
using Addresses = std::vector<uint64_t>;

// The compression of format 1.
bool FollowRepeats(const trace::Chunk& chunk, Addresses& addresses) {
  auto delta = chunk.address_deltas().begin();
  const auto deltas_end = chunk.address_deltas().end();
  uint64_t latest_new = 0;
  for (const uint32_t distance : chunk.address_repeats()) {
    if (distance > addresses.size() || (distance == 0 && delta == deltas_end)) return false;
    addresses.push_back(distance == 0 ? latest_new += *delta++
                                      : addresses[addresses.size() - distance]);
  }
  return delta == deltas_end;
}

// Goes through a chunk with a BlockHistory, as its encoder did.
class SourceFollower {
 public:
  SourceFollower(trace::Chunk& chunk, BlockHistory& history) : chunk_(chunk), history_(history) {
    history.Clear();
  }

  bool FollowAll(Addresses& addresses) {
    if (chunk_.kinds().size() > Slot::kWordCount || chunk_.address_shift() >= 64) return false;
    for (char& byte : *chunk_.mutable_kinds()) {
      if (byte == trace::EVENT || byte == trace::STACK) continue;
      const auto code = static_cast<uint8_t>(byte);
      const bool is_recent = code >= source::kFreeOfRecentBlock;
      byte = static_cast<char>(is_recent ? trace::FREE : code & source::kKindBits);
      const std::optional<uint64_t> address = is_recent
                                                  ? FreeEarlier(code - source::kFreeOfRecentBlock)
                                                  : Follow(byte, code & ~source::kKindBits);
      if (!address) return false;
      addresses.push_back(*address >> chunk_.address_shift());
    }
    return delta_ == chunk_.address_deltas_size() && distance_ == chunk_.block_distances_size();
  }

 private:
  std::optional<uint64_t> Follow(int kind, int from) {
    if (kind == trace::FREE || kind == trace::REALLOCATE_FROM) {
      if (from == source::kDelta) return TakeDelta();
      if (from != source::kEarlierBlock || distance_ == chunk_.block_distances_size()) return {};
      return FreeEarlier(chunk_.block_distances(distance_++));
    }
    if (size_ == chunk_.sizes_size()) return {};
    const uint64_t size_bytes = chunk_.sizes(size_++);
    if (kind == trace::ALLOCATE || kind == trace::REALLOCATE_TO) return Allocate(from, size_bytes);
    return from == source::kDelta ? TakeDelta() : std::nullopt;
  }

  std::optional<uint64_t> Allocate(int from, uint64_t size_bytes) {
    if (from == source::kLatestFreed) {
      history_.Reuse(size_bytes);
      return history_.AddressOf(history_.count());
    }
    if (from == source::kNext) {
      previous_address_ = history_.next_address();
    } else if (from != source::kDelta || !TakeDelta()) {
      return {};
    }
    history_.Add(previous_address_, size_bytes);
    return previous_address_;
  }

  std::optional<uint64_t> FreeEarlier(size_t distance) {
    if (distance >= history_.count()) return {};
    history_.Free(history_.count() - distance);
    return history_.AddressOf(history_.count() - distance);
  }

  std::optional<uint64_t> TakeDelta() {
    if (delta_ == chunk_.address_deltas_size()) return {};
    const auto delta = static_cast<uint64_t>(chunk_.address_deltas(delta_++));
    return previous_address_ += delta << chunk_.address_shift();
  }

  trace::Chunk& chunk_;
  BlockHistory& history_;
  uint64_t previous_address_ = 0;
  // The next index to read in each column.
  int delta_ = 0;
  int distance_ = 0;
  int size_ = 0;
};

bool HasSources(const trace::Chunk& chunk) {
  uint8_t bits = 0;
  for (const char byte : chunk.kinds()) bits |= byte;
  return bits > source::kKindBits;
}

}  // namespace

bool RestoreAddresses(trace::Chunk& chunk) {
  const bool has_sources = HasSources(chunk);
  if (has_sources ? !chunk.address_repeats().empty() : !chunk.block_distances().empty())
    return false;
  if (!has_sources && chunk.address_repeats().empty()) return true;
  thread_local const auto history = std::make_unique_for_overwrite<BlockHistory>();
  Addresses addresses;
  addresses.reserve(chunk.kinds().size());
  if (has_sources ? !SourceFollower(chunk, *history).FollowAll(addresses)
                  : !FollowRepeats(chunk, addresses)) {
    return false;
  }
  auto& deltas = *chunk.mutable_address_deltas();
  deltas.Resize(static_cast<int>(addresses.size()), 0);
  std::adjacent_difference(addresses.begin(), addresses.end(), deltas.begin());
  return true;
}

}  // namespace truepeak

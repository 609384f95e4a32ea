#include "analysis/replay/slabs.h"

#include <algorithm>

namespace truepeak {
namespace {

// Appends pieces to a slab from its start on, and cuts off what would reach beyond its end.
class SlabCutter {
 public:
  SlabCutter(Slab& slab, const AddressRanges& graph_memory)
      : slab_(slab), graph_memory_(graph_memory), next_(slab.address) {}

  void AddUpTo(uint64_t end, Slab::Piece piece) {
    end = std::min(end, slab_.address + slab_.size_bytes);
    if (end <= next_) return;
    piece.size_bytes = static_cast<int64_t>(end - next_);
    slab_.pieces.push_back(piece);
    next_ = end;
  }

  void AddGapUpTo(uint64_t end) {
    auto range = graph_memory_.upper_bound(next_);
    if (range != graph_memory_.begin()) --range;
    for (; range != graph_memory_.end() && range->first < end; ++range) {
      AddUpTo(range->first, {Slab::Piece::kFree});
      AddUpTo(std::min(range->second, end), {Slab::Piece::kForGraphs});
    }
    AddUpTo(end, {Slab::Piece::kFree});
  }

 private:
  Slab& slab_;
  const AddressRanges& graph_memory_;
  uint64_t next_;
};

}  // namespace

std::vector<Slab> SlabsOn(const DeviceLedger& devices, uint32_t ordinal) {
  const DeviceLedger::SlabMap map = devices.MapOf(ordinal);
  std::vector<Slab> slabs;
  slabs.reserve(map.slabs.size());
  for (const auto& [start, end] : map.slabs) {
    SlabCutter cutter(slabs.emplace_back(Slab{start, static_cast<int64_t>(end - start), {}}),
                      map.graph_memory);
    auto entry = map.blocks.upper_bound(start);
    if (entry != map.blocks.begin()) --entry;
    for (; entry != map.blocks.end() && entry->first < end; ++entry) {
      const auto& [address, block] = *entry;
      const auto kind = block->is_pending ? Slab::Piece::kPending : Slab::Piece::kLive;
      cutter.AddGapUpTo(address);
      cutter.AddUpTo(address + block->size_bytes, {kind, 0, block->stack, block->role});
    }
    cutter.AddGapUpTo(end);
  }
  return slabs;
}

}  // namespace truepeak

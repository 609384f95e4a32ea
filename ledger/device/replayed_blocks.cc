#include "ledger/device/replayed_blocks.h"

#include <algorithm>

namespace truepeak {

void ReplayedBlocks::Replay(uint64_t graph, const GraphCaptures::OfGraph& captures,
                            const FrameworkPools& pools) {
  EndOutputsOf(graph, captures);
  for (const auto& [number, changes] : captures) {
    for (const CapturedChange& change : *changes) {
      if (change.size_bytes != 0) {
        Begin(graph, change, pools);
      } else if (const auto ended = blocks_.extract(change.address)) {
        Count(ended.mapped(), -1);
      }
    }
  }
}

void ReplayedBlocks::EndOutputsOf(uint64_t graph, const GraphCaptures::OfGraph& captures) {
  for (const auto& [number, changes] : captures) {
    for (const CapturedChange& change : *changes) {
      const auto block = change.is_output ? blocks_.find(change.address) : blocks_.end();
      if (block == blocks_.end() || block->second.graph != graph) continue;
      Count(block->second, -1);
      blocks_.erase(block);
    }
  }
}

void ReplayedBlocks::EndOverlapping(uint64_t start, uint64_t end) {
  if (blocks_.empty()) return;
  const auto ended = Overlapping(blocks_, start, end);
  for (const auto& [address, block] : ended) Count(block, -1);
  blocks_.erase(ended.begin(), ended.end());
}

void ReplayedBlocks::ListBlocks(uint32_t ordinal, AddressRanges& blocks) const {
  for (const auto& [address, block] : blocks_) {
    if (block.ordinal != ordinal) continue;
    // A live block inside this one would otherwise seem to have a gap after it.
    uint64_t end = address + block.size_bytes;
    for (auto inner = blocks.lower_bound(address); inner != blocks.end() && inner->first < end;) {
      end = std::max(end, inner->second);
      inner = blocks.erase(inner);
    }
    blocks[address] = end;
  }
}

void ReplayedBlocks::Begin(uint64_t graph, const CapturedChange& allocation,
                           const FrameworkPools& pools) {
  const uint64_t start = allocation.address, end = start + allocation.size_bytes;
  EndOverlapping(start, end);
  const Block block{allocation.size_bytes,
                    allocation.size_bytes - pools.BytesInUse(allocation.pool, start, end), graph,
                    allocation.ordinal, allocation.stack};
  if (block.counted_bytes > 0 && blocks_.emplace(start, block).second) Count(block, 1);
}

void ReplayedBlocks::Count(const Block& block, int sign) {
  levels_.Change(DeviceSeries(block.ordinal, kUsed),
                 Holding::OfBlock(block.stack, block.counted_bytes, sign));
}

}  // namespace truepeak

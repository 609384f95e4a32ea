#include "ledger/device/replayed_blocks.h"

#include <algorithm>

namespace truepeak {

void ReplayedBlocks::Replay(uint64_t graph, const GraphCaptures::OfGraph& captures,
                            const FrameworkPools& pools, StackId stack) {
  if (ScopeOf(stack) == kNoScope) stack = kNoStack;
  if (blocks_.empty()) {
    const auto known = spikes_.find(graph);
    if (known != spikes_.end() && known->second.version == version_ &&
        known->second.stack == stack) {
      return Play(known->second);
    }
    noted_.emplace();
  }
  EndOutputsOf(graph, captures);
  for (const auto& [number, capture] : captures) Play(graph, *capture, pools, stack);
  if (noted_ && blocks_.empty()) RememberSpike(graph, stack);
  noted_.reset();
}

void ReplayedBlocks::Forget(uint64_t graph, const GraphCaptures::OfGraph& captures) {
  EndOutputsOf(graph, captures);
  spikes_.erase(graph);
}

void ReplayedBlocks::Claim(uint64_t start, uint64_t end, uint32_t ordinal) {
  graph_memory_.Extract(start, end, [](const auto&) {});
  graph_memory_.Insert({start, end, ordinal});
  ++version_;
}

void ReplayedBlocks::OnReused(uint64_t start, uint64_t end) {
  if (graph_memory_.empty()) return;
  graph_memory_.ForEach(start, end, [&](const auto&) { ++version_; });
  EndOverlapping(start, end);
}

void ReplayedBlocks::OnSlabFreed(uint64_t start, uint64_t end) {
  OnReused(start, end);
  graph_memory_.Extract(start, end, [](const auto&) {});
}

void ReplayedBlocks::ListGraphMemory(uint32_t ordinal, AddressRanges& ranges) const {
  graph_memory_.ForEach(0, UINT64_MAX, [&](const auto& piece) {
    if (piece.value == ordinal) ranges[piece.start] = std::max(ranges[piece.start], piece.end);
  });
  for (auto range = ranges.begin(); range != ranges.end(); ++range) {
    for (auto next = std::next(range); next != ranges.end() && next->first < range->second;) {
      range->second = std::max(range->second, next->second);
      next = ranges.erase(next);
    }
  }
}

void ReplayedBlocks::Play(uint64_t graph, const Capture& capture, const FrameworkPools& pools,
                          StackId stack) {
  for (auto next = unconsumed_.begin(); next != unconsumed_.end();) {
    const uint64_t address = *next++;
    if (!std::ranges::binary_search(capture.live_before, address)) End(blocks_.find(address));
  }
  for (const CapturedChange& change : capture.changes) {
    const uint64_t start = change.address, end = start + change.size_bytes;
    if (change.size_bytes == 0) {
      if (const auto freed = blocks_.find(start); freed != blocks_.end()) End(freed);
      continue;
    }
    EndOverlapping(start, end);
    const bool moves_scope = stack != kNoStack && ScopeOf(stack) != ScopeOf(change.stack);
    const Holding held{moves_scope ? stack : change.stack,
                       change.size_bytes - pools.BytesInUse(change.pool, start, end), 1,
                       change.role};
    if (held.bytes <= 0) continue;
    if (!blocks_.emplace(start, Block{change.size_bytes, held, graph, change.ordinal}).second)
      continue;
    if (change.is_output && !change.is_consumed) unconsumed_.insert(start);
    Count(change.ordinal, held);
  }
}

void ReplayedBlocks::Play(const Spike& spike) {
  if (spike.bytes == 0) return;
  const bool needs_holders = levels_.WantsPassingHolders();
  for (const int sign : {1, -1}) {
    for (size_t i = 0; needs_holders && i < spike.holdings.size(); ++i) {
      levels_.Hold(spike.series, sign > 0 ? spike.holdings[i] : spike.holdings[i].Negated());
    }
    levels_.Change(spike.series, sign * spike.bytes);
  }
}

void ReplayedBlocks::RememberSpike(uint64_t graph, StackId stack) {
  Spike spike{version_, stack};
  int64_t bytes = 0;
  size_t until_peak = 0;
  for (size_t i = 0; i < noted_->size(); ++i) {
    const auto& [ordinal, change] = (*noted_)[i];
    if (ordinal != noted_->front().first) return;
    spike.series = DeviceSeries(ordinal, kUsed);
    if ((bytes += change.bytes) <= spike.bytes) continue;
    spike.bytes = bytes;
    until_peak = i + 1;
  }
  Holdings holdings;
  for (size_t i = 0; i < until_peak; ++i) holdings.Add(spike.series, (*noted_)[i].second);
  spike.holdings = holdings.Of(spike.series);
  spikes_.insert_or_assign(graph, std::move(spike));
}

void ReplayedBlocks::EndOutputsOf(uint64_t graph, const GraphCaptures::OfGraph& captures) {
  if (blocks_.empty()) return;
  for (const auto& [number, capture] : captures) {
    for (const CapturedChange& change : capture->changes) {
      const auto block = change.is_output ? blocks_.find(change.address) : blocks_.end();
      if (block != blocks_.end() && block->second.graph == graph) End(block);
    }
  }
}

void ReplayedBlocks::EndOverlapping(uint64_t start, uint64_t end) {
  const auto ended = Overlapping(blocks_, start, end);
  for (auto block = ended.begin(); block != ended.end();) block = End(block);
}

ReplayedBlocks::Blocks::iterator ReplayedBlocks::End(Blocks::iterator block) {
  Count(block->second.ordinal, block->second.held.Negated());
  unconsumed_.erase(block->first);
  return blocks_.erase(block);
}

void ReplayedBlocks::Count(uint32_t ordinal, const Holding& change) {
  if (noted_) noted_->emplace_back(ordinal, change);
  levels_.Change(DeviceSeries(ordinal, kUsed), change);
}

}  // namespace truepeak

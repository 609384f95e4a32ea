#pragma once

#include <cstdint>
#include <map>

#include "ledger/device/framework_pools.h"
#include "ledger/device/graph_captures.h"

namespace truepeak {

// The blocks that replays of CUDA graphs use. A replay writes to the addresses that its capture was
// given, with no call to the pool, so these blocks count as `used` and not as `allocated`. Where a
// pool's live block has the same addresses, those count once.
//
//   event                                  used   allocated
//   capture: allocate 8 at address 0       8      8
//   capture: free it; allocate 2 there     2      2          the output, which the program keeps
//   replay: 8 at address 0                 8      2          6 more, and not 8
//   replay: free it; 2 there               2      2
//
// A program may also keep only an output's address, as torch.compile does. Nothing then tells of
// the output's end, so it counts until a graph frees it, other blocks take its addresses, or its
// graph runs again or is destroyed.
class ReplayedBlocks {
 public:
  explicit ReplayedBlocks(Levels& levels) : levels_(levels) {}

  void Replay(uint64_t graph, const GraphCaptures::OfGraph& captures, const FrameworkPools& pools);
  // Ends the outputs that the graph's last replay left.
  void EndOutputsOf(uint64_t graph, const GraphCaptures::OfGraph& captures);
  // Ends the blocks that overlap [start, end).
  void EndOverlapping(uint64_t start, uint64_t end);

  // Adds the blocks that are on a device.
  void ListBlocks(uint32_t ordinal, AddressRanges& blocks) const;

 private:
  struct Block {
    int64_t size_bytes;
    // The part that no live block of the pool covered when this block began.
    int64_t counted_bytes;
    uint64_t graph;
    uint32_t ordinal;
    StackId stack;
  };

  void Begin(uint64_t graph, const CapturedChange& allocation, const FrameworkPools& pools);
  void Count(const Block& block, int sign);

  Levels& levels_;
  std::map<uint64_t, Block> blocks_;
};

}  // namespace truepeak

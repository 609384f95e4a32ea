#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "ledger/accounting/range_map.h"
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
// the output's end. If some graph frees it, it counts until that graph runs. Any other counts until
// a graph runs that was captured without it. Both kinds end when their addresses are used again.
class ReplayedBlocks {
 public:
  explicit ReplayedBlocks(Levels& levels) : levels_(levels) {}

  // `stack` is the launch's. If it is in a scope, the blocks count for that scope.
  void Replay(uint64_t graph, const GraphCaptures::OfGraph& captures, const FrameworkPools& pools,
              StackId stack);
  // Call when the graph is destroyed or changed. It ends the outputs of the graph's last replay.
  void Forget(uint64_t graph, const GraphCaptures::OfGraph& captures);

  // Call for each block that a capture is given. Its addresses are then graphs' memory.
  void Claim(uint64_t start, uint64_t end, uint32_t ordinal);
  // Call when a pool has handed out [start, end), or that memory has been unmapped.
  void OnReused(uint64_t start, uint64_t end);
  void OnPoolFree(uint64_t address) { version_ += IsGraphMemory(address) ? 1 : 0; }
  void OnSlabFreed(uint64_t start, uint64_t end);

  bool IsGraphMemory(uint64_t address) const { return graph_memory_.Find(address) != nullptr; }
  // Adds a device's graph memory to `ranges`, and joins those that then overlap.
  void ListGraphMemory(uint32_t ordinal, AddressRanges& ranges) const;

 private:
  struct Block {
    int64_t size_bytes;
    // Its bytes are those that no live block of the pool covered when this block began.
    Holding held;
    uint64_t graph;
    uint32_t ordinal;
  };
  using Blocks = std::map<uint64_t, Block>;

  // A replay that began and ended with no blocks, reduced to its peak. While nothing changes in the
  // graphs' memory, the next replay is the same, and costs nothing for each tensor.
  struct Spike {
    uint64_t version;
    StackId stack;
    Series series = 0;
    int64_t bytes = 0;
    std::vector<Holding> holdings{};
  };

  void Play(uint64_t graph, const Capture& capture, const FrameworkPools& pools, StackId stack);
  void Play(const Spike& spike);
  void RememberSpike(uint64_t graph, StackId stack);
  void EndOutputsOf(uint64_t graph, const GraphCaptures::OfGraph& captures);
  void EndOverlapping(uint64_t start, uint64_t end);
  Blocks::iterator End(Blocks::iterator block);
  void Count(uint32_t ordinal, const Holding& change);

  Levels& levels_;
  Blocks blocks_;
  // The addresses of the outputs in `blocks_` that no graph frees.
  std::set<uint64_t> unconsumed_;
  // Each range has its device's ordinal.
  RangeMap<uint32_t> graph_memory_;
  // Rises with each change of the pools' blocks in `graph_memory_`.
  uint64_t version_ = 0;
  HashMap<uint64_t, Spike> spikes_;
  // The changes of the replay that is under way, if it may be a Spike.
  std::optional<std::vector<std::pair<uint32_t, Holding>>> noted_;
};

}  // namespace truepeak

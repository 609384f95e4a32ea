#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "ledger/device/device_block.h"
#include "ledger/device/role_book.h"

namespace truepeak {

// The driver's blocks that are freed by address: ordinary blocks, arrays, and blocks inside the
// driver's own pools, graph memory included. An allocation at an address that is still live
// replaces the old block.
class DriverBlocks {
 public:
  DriverBlocks(Levels& levels, SlabClassifier& slabs, RoleBook& roles, SlabListener& listener)
      : levels_(levels), slabs_(slabs), roles_(roles), listener_(listener) {}

  void Allocate(const trace::CudaAllocate& allocation, StackId stack);
  void AllocateInGraph(const trace::GraphNode& node, StackId stack);
  void Free(uint64_t address);
  void EndContext(uint64_t context);
  void ResizePool(const trace::CudaPoolSize& size);
  void EndPool(uint64_t handle);

  // The block of one of the driver's own pools that starts at the address, or null.
  DeviceBlock* PooledBlockAt(uint64_t address) {
    const auto block = blocks_.find(address);
    return block != blocks_.end() && block->second.is_pooled ? &block->second : nullptr;
  }

  // Calls `visit(address, block)`.
  void VisitBlocks(auto visit) {
    for (auto& [address, block] : blocks_) visit(address, block);
  }
  size_t block_count() const { return blocks_.size(); }

  // Appends the blocks that overlap [start, end).
  void Find(uint64_t start, uint64_t end, std::vector<DeviceBlock*>& found);

  // Adds the device's slabs: the blocks that a framework's pool cuts into tensors.
  void ListSlabs(uint32_t ordinal, AddressRanges& slabs) const;

 private:
  struct Pool {
    Place place;
    int64_t reserved_bytes = 0;
    int64_t block_count = 0;
    bool destroyed = false;
  };
  struct Block : DeviceBlock {
    uint64_t context = 0;
    std::shared_ptr<Pool> pool;
  };

  std::shared_ptr<Pool> PoolAt(uint64_t handle, Place place);
  void Insert(std::map<uint64_t, Block>& blocks, uint64_t address, Block block);
  void End(uint64_t address, const Block& block);
  void Count(const Block& block, int sign);
  void Resize(Pool& pool, int64_t reserved_bytes);

  Levels& levels_;
  SlabClassifier& slabs_;
  RoleBook& roles_;
  SlabListener& listener_;
  std::map<uint64_t, Block> blocks_;
  // Arrays are keyed by handle, which is not an address, so they stay out of `blocks_`.
  std::map<uint64_t, Block> arrays_;
  // Keyed by {handle, 0}, or for a device's graph memory by {0, ordinal}.
  std::map<std::pair<uint64_t, uint32_t>, std::shared_ptr<Pool>> pools_;
};

}  // namespace truepeak

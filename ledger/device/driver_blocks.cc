#include "ledger/device/driver_blocks.h"

namespace truepeak {

void DriverBlocks::Allocate(const trace::CudaAllocate& allocation, StackId stack) {
  const Place place = PlaceOf(allocation);
  Block block{{slabs_.OnNewBlock(), static_cast<int64_t>(allocation.size_bytes()), place, stack},
              allocation.context(),
              allocation.pool() != 0 ? PoolAt(allocation.pool(), place) : nullptr};
  block.is_slab |= allocation.preallocation();
  Insert(allocation.array() ? arrays_ : blocks_, allocation.address(), std::move(block));
}

void DriverBlocks::AllocateInGraph(const trace::GraphNode& node, StackId stack) {
  const Place place{trace::DEVICE, node.ordinal()};
  Insert(blocks_, node.address(),
         {{slabs_.OnNewBlock(), static_cast<int64_t>(node.size_bytes()), place, stack},
          0,
          PoolAt(0, place)});
}

void DriverBlocks::Free(uint64_t address) {
  auto ended = blocks_.extract(address);
  if (!ended) ended = arrays_.extract(address);
  if (ended) End(address, ended.mapped());
}

void DriverBlocks::EndContext(uint64_t context) {
  for (auto* blocks : {&blocks_, &arrays_}) {
    std::erase_if(*blocks, [&](const auto& entry) {
      const bool ends = entry.second.pool == nullptr && entry.second.context == context;
      if (ends) End(entry.first, entry.second);
      return ends;
    });
  }
}

void DriverBlocks::ResizePool(const trace::CudaPoolSize& size) {
  Resize(*PoolAt(size.pool(), PlaceOf(size)), static_cast<int64_t>(size.reserved_bytes()));
}

void DriverBlocks::EndPool(uint64_t handle) {
  const auto ended = pools_.extract({handle, 0});
  if (!ended) return;
  Pool& pool = *ended.mapped();
  pool.destroyed = true;
  if (pool.block_count == 0) Resize(pool, 0);
}

void DriverBlocks::Find(uint64_t start, uint64_t end, std::vector<DeviceBlock*>& found) {
  for (auto& [address, block] : Overlapping(blocks_, start, end)) found.push_back(&block);
}

void DriverBlocks::ListSlabs(uint32_t ordinal, AddressRanges& slabs) const {
  for (const auto& [address, block] : blocks_) {
    if (block.is_slab && block.place.IsDevice(ordinal)) {
      slabs[address] = address + block.size_bytes;
    }
  }
}

std::shared_ptr<DriverBlocks::Pool> DriverBlocks::PoolAt(uint64_t handle, Place place) {
  std::shared_ptr<Pool>& pool = pools_[{handle, handle == 0 ? place.ordinal : 0}];
  if (pool == nullptr) pool = std::make_shared<Pool>(Pool{place});
  return pool;
}

void DriverBlocks::Insert(std::map<uint64_t, Block>& blocks, uint64_t address, Block block) {
  if (const auto old = blocks.extract(address)) End(address, old.mapped());
  block.is_pooled = block.pool != nullptr;
  if (block.is_pooled) block.role = roles_.OfNewBlock(block.id, Role::kUnknown);
  Count(block, 1);
  blocks.emplace(address, std::move(block));
}

void DriverBlocks::End(uint64_t address, const Block& block) {
  if (block.is_slab) listener_.OnSlabFreed(address, address + block.size_bytes);
  Count(block, -1);
}

void DriverBlocks::Count(const Block& block, int sign) {
  if (block.pool == nullptr) {
    block.CountAsOwned(levels_, sign);
    block.CountAsReserved(levels_, sign);
    return;
  }
  block.CountAsPooled(levels_, sign);
  block.pool->block_count += sign;
  if (block.pool->destroyed && block.pool->block_count == 0) Resize(*block.pool, 0);
}

void DriverBlocks::Resize(Pool& pool, int64_t reserved_bytes) {
  const int64_t change = reserved_bytes - std::exchange(pool.reserved_bytes, reserved_bytes);
  levels_.Change(pool.place.owned(), Holding{kCudaPools, change, 0});
  if (pool.place.memory == trace::DEVICE) {
    levels_.Change(DeviceSeries(pool.place.ordinal, kReserved), Holding{kCudaPools, change, 0});
  }
}

}  // namespace truepeak

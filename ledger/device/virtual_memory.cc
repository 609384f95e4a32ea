#include "ledger/device/virtual_memory.h"

namespace truepeak {

void VirtualMemory::Create(const trace::CudaCreate& create, StackId stack) {
  auto block = std::make_shared<Block>();
  static_cast<DeviceBlock&>(*block) = {
      slabs_.OnNewBlock(), static_cast<int64_t>(create.size_bytes()), PlaceOf(create), stack};
  block->is_slab |= create.by_pool();
  block->CountAsOwned(levels_, 1);
  handles_[create.handle()] = {std::move(block), 1};
}

void VirtualMemory::Retain(const trace::CudaRetain& retain) {
  std::shared_ptr<Block> block;
  if (const auto handle = handles_.find(retain.handle()); handle != handles_.end()) {
    block = handle->second.block;
  } else if (retain.address() != 0) {
    for (auto& [start, mapping] : Overlapping(mappings_, retain.address(), retain.address() + 1)) {
      block = mapping.block;
    }
  }
  if (block == nullptr) return;
  ++block->references;
  Handle& handle = handles_[retain.handle()];
  handle = {std::move(block), handle.references + 1};
}

void VirtualMemory::Release(uint64_t handle) {
  const auto found = handles_.find(handle);
  if (found == handles_.end()) return;
  --found->second.block->references;
  EndIfUnused(*found->second.block);
  if (--found->second.references == 0) handles_.erase(found);
}

void VirtualMemory::Map(const trace::CudaMap& map) {
  Unmap(map.address(), map.size_bytes());
  const auto handle = handles_.find(map.handle());
  if (handle == handles_.end()) return;
  Block& block = *handle->second.block;
  if (block.mappings++ == 0) block.CountAsReserved(levels_, 1);
  mappings_[map.address()] = {handle->second.block, map.size_bytes()};
}

void VirtualMemory::Unmap(uint64_t address, uint64_t size_bytes) {
  const auto ended = Overlapping(mappings_, address, address + size_bytes);
  for (auto& [start, mapping] : ended) {
    if (--mapping.block->mappings == 0) mapping.block->CountAsReserved(levels_, -1);
    EndIfUnused(*mapping.block);
  }
  mappings_.erase(ended.begin(), ended.end());
}

void VirtualMemory::Find(uint64_t start, uint64_t end, std::vector<DeviceBlock*>& found) {
  for (auto& [address, mapping] : Overlapping(mappings_, start, end)) {
    found.push_back(mapping.block.get());
  }
}

void VirtualMemory::ListSlabs(uint32_t ordinal, AddressRanges& slabs) const {
  uint64_t* last_end = nullptr;
  for (const auto& [address, mapping] : mappings_) {
    if (!mapping.block->is_slab || !mapping.block->place.IsDevice(ordinal)) continue;
    if (last_end == nullptr || *last_end != address) last_end = &slabs[address];
    *last_end = address + mapping.size_bytes;
  }
}

void VirtualMemory::EndIfUnused(const Block& block) {
  if (block.references == 0 && block.mappings == 0) block.CountAsOwned(levels_, -1);
}

}  // namespace truepeak

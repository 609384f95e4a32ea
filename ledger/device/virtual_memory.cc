#include "ledger/device/virtual_memory.h"

namespace truepeak {

void VirtualMemory::Create(const trace::CudaCreate& create, StackId stack) {
  auto block = std::make_shared<Block>();
  static_cast<DeviceBlock&>(*block) = {
      slabs_.OnNewBlock(), static_cast<int64_t>(create.size_bytes()), PlaceOf(create), stack};
  block->by_pool = create.by_pool();
  block->is_slab |= block->by_pool;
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
  const uint64_t start = map.address(), end = start + map.size_bytes();
  EndMappings(start, end);
  const auto handle = handles_.find(map.handle());
  if (handle == handles_.end()) return;
  Block& block = *handle->second.block;
  if (block.mappings++ == 0) block.CountAsReserved(levels_, 1);
  mappings_[start] = {handle->second.block, map.size_bytes()};
  if (EndVacancies(start, end)) block.BecomeSlab(levels_);
  listener_.OnMapped(start, end, block);
}

void VirtualMemory::Unmap(const trace::CudaUnmap& unmap) {
  const uint64_t start = unmap.address(), end = start + unmap.size_bytes();
  EndMappings(start, end);
  if (!unmap.frees_addresses()) return;
  EndVacancies(start, end);
  listener_.OnSlabFreed(start, end);
}

Vacancy VirtualMemory::VacancyIn(uint64_t start, uint64_t end) const {
  Vacancy vacancy;
  vacancies_.ForEach(start, end, [&](const auto& piece) {
    vacancy = {vacancy.bytes + piece.size(), piece.value};
  });
  return vacancy;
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

void VirtualMemory::EndMappings(uint64_t start, uint64_t end) {
  const auto ended = Overlapping(mappings_, start, end);
  for (auto& [address, mapping] : ended) {
    Block& block = *mapping.block;
    const RangeMap<uint32_t>::Piece range{address, address + mapping.size_bytes,
                                          block.place.ordinal};
    if (block.is_slab) listener_.OnSlabUnmapped(range.start, range.end);
    if (block.is_slab && !block.by_pool && block.place.memory == trace::DEVICE &&
        range.start < range.end) {
      vacancies_.Insert(range);
      GrownTo(range.value, vacant_bytes_) += range.size();
    }
    if (--block.mappings == 0) block.CountAsReserved(levels_, -1);
    EndIfUnused(block);
  }
  mappings_.erase(ended.begin(), ended.end());
}

bool VirtualMemory::EndVacancies(uint64_t start, uint64_t end) {
  bool found = false;
  vacancies_.Extract(start, end, [&](const auto& piece) {
    vacant_bytes_[piece.value] -= piece.size();
    found = true;
  });
  return found;
}

void VirtualMemory::EndIfUnused(const Block& block) {
  if (block.references == 0 && block.mappings == 0) block.CountAsOwned(levels_, -1);
}

}  // namespace truepeak

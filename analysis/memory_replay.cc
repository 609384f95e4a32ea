#include "analysis/memory_replay.h"

#include <utility>

namespace truepeak {

MemoryReplay::MemoryReplay(uint64_t owner, std::vector<MemoryListener*> listeners)
    : listeners_(std::move(listeners)),
      levels_(kHostSeriesCount),
      mappings_(owner, [this](const SharedObject& object, uint64_t offset, uint64_t size_bytes,
                              bool added) {
        for (MemoryListener* listener : listeners_) {
          listener->OnSharedView(object, offset, size_bytes, added);
        }
      }) {
  for (const Series series : {kHostHeap, kHostMapped, kHostShared}) Set(series, 0);
}

void MemoryReplay::Apply(const Event& event) {
  switch (event.kind) {
    case trace::ALLOCATE:
      return Change(kHostHeap, InsertHeapBlock(event));
    case trace::FREE:
      return Change(kHostHeap, -EraseHeapBlock(event.address));
    case trace::REALLOCATE_FROM:
      reallocating_[event.stream] += EraseHeapBlock(event.address);
      return;
    case trace::REALLOCATE_TO:
      return Change(kHostHeap,
                    InsertHeapBlock(event) - std::exchange(reallocating_[event.stream], 0));
    default:
      return ApplyDetail(event.stream, *event.detail);
  }
}

void MemoryReplay::ReleaseAll() {
  mappings_.Clear();
  for (Series series = 0; series < levels_.size(); ++series) {
    if (levels_[series] != 0) Set(series, 0);
  }
}

int64_t MemoryReplay::InsertHeapBlock(const Event& event) {
  const auto size_bytes = static_cast<int64_t>(event.size_bytes);
  return size_bytes - std::exchange(heap_blocks_[event.address], size_bytes);
}

int64_t MemoryReplay::EraseHeapBlock(uint64_t address) {
  const auto block = heap_blocks_.find(address);
  if (block == heap_blocks_.end()) return 0;
  const int64_t size_bytes = block->second;
  heap_blocks_.erase(block);
  return size_bytes;
}

void MemoryReplay::ApplyDetail(uint32_t stream, const trace::Event& event) {
  switch (event.kind_case()) {
    case trace::Event::kSample:
      if (const uint64_t bytes = event.sample().resident_bytes(); bytes != 0) {
        Set(kHostResident, static_cast<int64_t>(bytes));
      }
      return;
    case trace::Event::kCudaAllocate:
      return AllocateCuda(event.cuda_allocate());
    case trace::Event::kCudaFree:
      return FreeCuda(event.cuda_free().address());
    case trace::Event::kCudaContextEnd:
      return EndContext(event.cuda_context_end().context());
    case trace::Event::kMap:
      mappings_.Map(event.map());
      break;
    case trace::Event::kUnmap:
      mappings_.Unmap(event.unmap().address(), event.unmap().size_bytes());
      break;
    case trace::Event::kProtect:
      mappings_.Protect(event.protect());
      break;
    case trace::Event::kRemapFrom:
      mappings_.BeginRemap(stream, event.remap_from());
      break;
    case trace::Event::kRemapTo:
      mappings_.EndRemap(stream, event.remap_to());
      break;
    default:
      return;
  }
  Set(kHostMapped, mappings_.private_bytes());
  Set(kHostShared, mappings_.shared_bytes());
}

void MemoryReplay::AllocateCuda(const trace::CudaAllocate& allocation) {
  if (allocation.ordinal() >= kMaxDevices) return;
  FreeCuda(allocation.address());
  // A process that uses a device has all of its series, though some may stay at 0.
  Change(kHostPinned, 0);
  for (const DeviceSeries which : {kUsed, kDriver, kManaged}) {
    Change(CudaSeries(allocation.ordinal(), which), 0);
  }
  const CudaBlock block{static_cast<int64_t>(allocation.size_bytes()), allocation.memory(),
                        allocation.ordinal(), allocation.context()};
  cuda_blocks_.emplace(allocation.address(), block);
  CountCuda(block, block.size_bytes);
}

void MemoryReplay::FreeCuda(uint64_t address) {
  if (const auto node = cuda_blocks_.extract(address)) {
    CountCuda(node.mapped(), -node.mapped().size_bytes);
  }
}

void MemoryReplay::EndContext(uint64_t context) {
  std::vector<uint64_t> owned;
  for (const auto& [address, block] : cuda_blocks_) {
    if (block.context == context) owned.push_back(address);
  }
  for (const uint64_t address : owned) FreeCuda(address);
}

void MemoryReplay::CountCuda(const CudaBlock& block, int64_t change) {
  if (block.memory == trace::PINNED) return Change(kHostPinned, change);
  if (block.memory == trace::MANAGED) return Change(CudaSeries(block.ordinal, kManaged), change);
  Change(CudaSeries(block.ordinal, kDriver), change);
  Change(CudaSeries(block.ordinal, kUsed), change);
}

void MemoryReplay::Change(Series series, int64_t change) {
  if (series >= levels_.size()) levels_.resize(series + 1);
  Set(series, levels_[series] + change);
}

void MemoryReplay::Set(Series series, int64_t bytes) {
  levels_[series] = bytes;
  for (MemoryListener* listener : listeners_) listener->OnLevel(series, bytes);
}

}  // namespace truepeak

#include "analysis/memory_replay.h"

#include <utility>

namespace truepeak {

MemoryReplay::MemoryReplay(const TraceFile& file, std::vector<MemoryListener*> listeners)
    : levels_(std::move(listeners)),
      mappings_(
          file.process.trace_id(),
          [this](const SharedObject& object, uint64_t offset, uint64_t size_bytes, bool added) {
            for (MemoryListener* listener : levels_.listeners()) {
              listener->OnSharedView(object, offset, size_bytes, added);
            }
          }),
      devices_(file.process, levels_,
               Hindsight([&file] { return DeviceReplay::FindBackers(file); })) {
  for (const Series series : {kHostHeap, kHostMapped, kHostShared}) levels_.Set(series, 0);
}

void MemoryReplay::Apply(const Event& event) {
  switch (event.kind) {
    case trace::ALLOCATE:
      return levels_.Change(kHostHeap, InsertHeapBlock(event));
    case trace::FREE:
      return levels_.Change(kHostHeap, -EraseHeapBlock(event.address));
    case trace::REALLOCATE_FROM:
      reallocating_[event.stream] += EraseHeapBlock(event.address);
      return;
    case trace::REALLOCATE_TO:
      return levels_.Change(kHostHeap,
                            InsertHeapBlock(event) - std::exchange(reallocating_[event.stream], 0));
    default:
      return ApplyDetail(event.stream, *event.detail);
  }
}

void MemoryReplay::ReleaseAll() {
  mappings_.Clear();
  levels_.ClearAll();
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
        levels_.Set(kHostResident, static_cast<int64_t>(bytes));
      }
      return;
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
      return devices_.Apply(event);
  }
  levels_.Set(kHostMapped, mappings_.private_bytes());
  levels_.Set(kHostShared, mappings_.shared_bytes());
}

}  // namespace truepeak

#include "analysis/memory_replay.h"

#include <utility>

namespace truepeak {

MemoryReplay::MemoryReplay(const TraceFile& file, std::vector<MemoryListener*> listeners)
    : levels_(std::move(listeners)),
      mappings_(file.process.trace_id(), levels_),
      devices_(file.process, levels_,
               Hindsight([&file] { return DeviceReplay::FindBackers(file); })) {
  for (const Series series : {kHostHeap, kHostMapped, kHostShared}) levels_.Set(series, 0);
}

void MemoryReplay::Apply(const Event& event) {
  switch (event.kind) {
    case trace::ALLOCATE:
      return InsertHeapBlock(event);
    case trace::FREE:
      return levels_.Change(kHostHeap, TakeHeapBlock(event.address).Ended());
    case trace::REALLOCATE_FROM:
      // One is still there only if its second half was lost.
      return levels_.Change(
          kHostHeap,
          std::exchange(reallocating_[event.stream], TakeHeapBlock(event.address)).Ended());
    case trace::REALLOCATE_TO:
      return InsertHeapBlock(event, std::exchange(reallocating_[event.stream], {}));
    default:
      return ApplyDetail(event.stream, *event.detail, event.stack);
  }
}

void MemoryReplay::ReleaseAll() {
  mappings_.Clear();
  levels_.ClearAll();
}

void MemoryReplay::InsertHeapBlock(const Event& event, const HostBlock& replaced) {
  const HostBlock block{static_cast<int64_t>(event.size_bytes), event.stack};
  const HostBlock overwritten = std::exchange(heap_blocks_[event.address], block);
  levels_.Hold(kHostHeap, replaced.Ended());
  levels_.Hold(kHostHeap, overwritten.Ended());
  levels_.Hold(kHostHeap, block.Begun());
  levels_.Change(kHostHeap, block.size_bytes - overwritten.size_bytes - replaced.size_bytes);
}

HostBlock MemoryReplay::TakeHeapBlock(uint64_t address) {
  const auto found = heap_blocks_.find(address);
  if (found == heap_blocks_.end()) return {};
  const HostBlock block = found->second;
  heap_blocks_.erase(found);
  return block;
}

void MemoryReplay::ApplyDetail(uint32_t stream, const trace::Event& event, StackId stack) {
  switch (event.kind_case()) {
    case trace::Event::kSample:
      if (const uint64_t bytes = event.sample().resident_bytes(); bytes != 0) {
        levels_.Set(kHostResident, static_cast<int64_t>(bytes));
      }
      return;
    case trace::Event::kHeapFailure:
      return levels_.Fail(kHostHeap, event.heap_failure().size_bytes());
    case trace::Event::kMap:
      mappings_.Map(event.map(), stack);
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
      mappings_.EndRemap(stream, event.remap_to(), stack);
      break;
    default:
      return devices_.Apply(event, stack);
  }
  levels_.Set(kHostMapped, mappings_.private_bytes());
  levels_.Set(kHostShared, mappings_.shared_bytes());
}

}  // namespace truepeak

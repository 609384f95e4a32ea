#include "analysis/memory_replay.h"

#include <utility>

namespace truepeak {
namespace {

// Replays a whole trace, for a second replay to know.
Hindsight::Backers FindBackers(const TraceFile& file) {
  struct : VerdictListener {
    void OnRevision(Hindsight::BlockId block, Series, const Holding&) override {
      found.insert(block);
    }
    Hindsight::Backers found;
  } revisions;
  Levels levels({});
  levels.TellVerdictsTo(revisions);
  DeviceReplay replay(levels, Hindsight(), file.process.forked());
  EventReader reader(file);
  while (const Event* event = reader.Next()) {
    if (event->detail != nullptr) replay.Apply(*event->detail, kNoStack);
  }
  return std::move(revisions.found);
}

}  // namespace

MemoryReplay::MemoryReplay(const TraceFile& file, std::vector<MemoryListener*> listeners)
    : levels_(std::move(listeners)),
      scopes_(levels_.listeners()),
      mappings_(file.process.trace_id(), levels_),
      devices_(levels_, Hindsight([&file] { return FindBackers(file); }), file.process.forked()) {
  levels_.DivideAmong(scopes_);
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
    case trace::Event::kScope:
      return scopes_.Define(event.scope().id(), event.scope().parent());
    case trace::Event::kHeapFailure:
      return levels_.Fail(kHostHeap, event.heap_failure().size_bytes());
    default:
      if (!mappings_.Apply(stream, event, stack)) devices_.Apply(event, stack);
  }
}

}  // namespace truepeak

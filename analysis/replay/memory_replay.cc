#include "analysis/replay/memory_replay.h"

#include <utility>

#include "ledger/accounting/host_events.h"

namespace truepeak {
namespace {

// Replays a whole trace, for a second replay to know.
SlabClassifier::SlabSet FindSlabs(const TraceFile& file) {
  struct : VerdictListener {
    void OnRevision(SlabClassifier::BlockId block, Series, const Holding&) override {
      found.insert(block);
    }
    SlabClassifier::SlabSet found;
  } revisions;
  Levels levels({});
  levels.TellVerdictsTo(revisions);
  DeviceLedger replay(levels, SlabClassifier(), file.process.forked());
  EventReader reader(file);
  while (const Event* event = reader.Next()) {
    if (event->detail != nullptr) replay.Apply(*event->detail, kNoStack);
  }
  return std::move(revisions.found);
}

}  // namespace

MemoryReplay::MemoryReplay(const TraceFile& file, std::vector<MemoryListener*> listeners)
    : MemoryReplay(file, std::move(listeners),
                   SlabClassifier([&file] { return FindSlabs(file); })) {}

MemoryReplay::MemoryReplay(const TraceFile& file, std::vector<MemoryListener*> listeners,
                           SlabClassifier slabs)
    : levels_(std::move(listeners)),
      scopes_(levels_.listeners()),
      mappings_(file.process.trace_id(), levels_),
      devices_(levels_, std::move(slabs), file.process.forked()) {
  levels_.DivideAmong(scopes_);
  for (const Series series : {kHostHeap, kHostMapped, kHostShared}) levels_.Set(series, 0);
}

void MemoryReplay::Apply(const Event& event) {
  switch (event.kind) {
    case trace::ALLOCATE:
      return InsertHeapBlock(event);
    case trace::FREE:
      return levels_.Change(kHostHeap, heap_blocks_.Take(event.address).Ended());
    case trace::REALLOCATE_FROM:
      // One is still there only if its second half was lost.
      return levels_.Change(
          kHostHeap,
          std::exchange(reallocating_[event.stream], heap_blocks_.Take(event.address)).Ended());
    case trace::REALLOCATE_TO:
      return InsertHeapBlock(event, std::exchange(reallocating_[event.stream], {}));
    case trace::LEVEL:
      return SetLevel(event.summary());
    case trace::HOLD:
    case trace::KEEP:
      return;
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
  const HostBlock overwritten = heap_blocks_.Exchange(event.address, block);
  if (replaced.size_bytes != 0) levels_.Hold(kHostHeap, replaced.Ended());
  if (overwritten.size_bytes != 0) levels_.Hold(kHostHeap, overwritten.Ended());
  levels_.Hold(kHostHeap, block.Begun());
  levels_.Change(kHostHeap, block.size_bytes - overwritten.size_bytes - replaced.size_bytes);
}

void MemoryReplay::SetLevel(const SummaryRecord& level) {
  if (level.series >= kSeriesCount) return;
  if (level.detail == 0) return levels_.SetTotal(level.series, level.value);
  if (level.detail < 0 || level.detail > kSmallBlocksScope + 1) return;
  for (MemoryListener* listener : levels_.listeners()) {
    listener->OnScopeLevel(level.detail - 1, level.series, level.value);
  }
}

void MemoryReplay::ApplyDetail(uint32_t stream, const trace::Event& event, StackId stack) {
  if (event.has_scope()) return scopes_.Define(event.scope().id(), event.scope().parent());
  if (stream != kSummaryStream) {
    if (ApplyHostEvent(event, levels_) || mappings_.Apply(stream, event, stack)) return;
    devices_.Apply(event, stack);
  } else if (event.has_series_failure() && event.series_failure().series() < kSeriesCount) {
    levels_.Fail(event.series_failure().series(), event.series_failure().size_bytes());
  }
}

}  // namespace truepeak

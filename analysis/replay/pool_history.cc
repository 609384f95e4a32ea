#include "analysis/replay/pool_history.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "analysis/replay/memory_replay.h"

namespace truepeak {
namespace {

// The ledger says when each block begins and ends to count, and the block's event has its address.
class PoolWatcher final : public MemoryListener, public VerdictListener {
 public:
  PoolWatcher(const TraceFile& file, size_t max_actions)
      : max_actions_(max_actions), memory_(file, {this}) {
    memory_.levels().TellVerdictsTo(*this);
  }

  void Replay(const Event& event) {
    // Heap events change no device.
    if (event.detail == nullptr) return;
    event_ = &event;
    memory_.Apply(event);
  }

  std::map<uint32_t, PoolHistory> Finish() && {
    for (auto& [ordinal, history] : histories_) history.slabs = SlabsOn(memory_.devices(), ordinal);
    return std::move(histories_);
  }

 private:
  using BlockId = SlabClassifier::BlockId;
  using Beginnings = absl::flat_hash_map<BlockId, PoolAction>;

  void OnLevel(Series /*series*/, int64_t /*bytes*/) override {}
  // A replay that reads ahead knows each slab from its start.
  void OnRevision(BlockId /*block*/, Series /*series*/, const Holding& /*correction*/) override {}

  void OnFailure(Series series, uint64_t size_bytes) override {
    if (!IsOnDevice(series, kAllocated)) return;
    Add(series, {.kind = PoolAction::kRefuse,
                 .stack = event_->stack,
                 .size_bytes = static_cast<int64_t>(std::min<uint64_t>(size_bytes, INT64_MAX)),
                 .free_bytes = memory_.levels().Of(DeviceSeries(OrdinalOf(series), kFree))});
  }

  void OnDependentChange(BlockId block, Series series, const Holding& change,
                         bool counts) override {
    if (!counts || !IsOnDevice(series)) return;
    if (change.count > 0) OnBegin(block, series, change);
    if (change.count < 0) OnEnd(block, series);
  }

  void OnBegin(BlockId block, Series series, const Holding& change) {
    const trace::Event& event = *event_->detail;
    const auto begin = [&](Beginnings& live, PoolAction::Kind kind, uint64_t address) {
      Add(series, live[block] = {kind, change.role, change.stack, 0, address, change.bytes});
    };
    if (KindOf(series) == kAllocated && event.has_pool_allocate()) {
      begin(blocks_, PoolAction::kAllocate, event.pool_allocate().address());
    } else if (KindOf(series) == kReserved && event.has_cuda_allocate()) {
      begin(slabs_, PoolAction::kAllocateSlab, event.cuda_allocate().address());
    } else if (KindOf(series) == kReserved && event.has_cuda_map()) {
      begin(slabs_, PoolAction::kMapSlab, event.cuda_map().address());
    }
  }

  void OnEnd(BlockId block, Series series) {
    Beginnings& live = KindOf(series) == kReserved ? slabs_ : blocks_;
    const auto found = live.find(block);
    if (found == live.end()) return;
    PoolAction action = found->second;
    if (KindOf(series) == kReserved) {
      const bool is_mapped = action.kind == PoolAction::kMapSlab;
      action.kind = is_mapped ? PoolAction::kUnmapSlab : PoolAction::kFreeSlab;
    } else {
      // A block leaves `allocated` first, and `used` once no stream needs it.
      action.kind = KindOf(series) == kUsed ? PoolAction::kCompleteFree : PoolAction::kRequestFree;
    }
    if (action.kind != PoolAction::kRequestFree) live.erase(found);
    Add(series, action);
  }

  void Add(Series series, PoolAction action) {
    PoolHistory& history = histories_[OrdinalOf(series)];
    action.time_ns = event_->time_ns;
    history.actions.push_back(action);
    if (history.actions.size() <= max_actions_) return;
    history.actions.pop_front();
    ++history.omitted_actions;
  }

  size_t max_actions_;
  const Event* event_ = nullptr;
  Beginnings blocks_;
  Beginnings slabs_;
  std::map<uint32_t, PoolHistory> histories_;
  MemoryReplay memory_;
};

}  // namespace

std::map<uint32_t, PoolHistory> ReplayPools(const ProcessReport& process, uint64_t event_count,
                                            size_t max_actions) {
  PoolWatcher watcher(*process.file, max_actions);
  EventReader reader(*process.file);
  for (uint64_t number = 0; number < event_count; ++number) {
    const Event* event = reader.Next();
    if (event == nullptr) break;
    watcher.Replay(*event);
  }
  return std::move(watcher).Finish();
}

}  // namespace truepeak

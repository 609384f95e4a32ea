#include "analysis/snapshots.h"

#include <algorithm>
#include <utility>

#include "analysis/kept_holders.h"
#include "analysis/memory_replay.h"

namespace truepeak {
namespace {

// A replay that knows who holds what.
class HoldingsReplay {
 public:
  HoldingsReplay(const TraceFile& file, MemoryListener& listener)
      : reader_(file), memory_(file, {&listener}), now_ns_(file.process.start_ns()) {
    memory_.levels().KeepHoldingsIn(holdings_);
  }

  void RunTo(uint64_t event_count) {
    for (; replayed_ < event_count; ++replayed_) {
      const Event* event = reader_.Next();
      if (event == nullptr) return;
      now_ns_ = event->time_ns;
      if (event->stream == kSummaryStream) FollowSummary(*event);
      memory_.Apply(*event);
    }
  }

  // `snapshot` must stay where it is until Finish.
  void Take(Series series, Snapshot& snapshot) {
    snapshot = {series, now_ns_, memory_.levels().Of(series), {}};
    if (kept_) return kept_->Ask(series, snapshot.bytes, snapshot.holdings);
    snapshot.holdings = holdings_.Of(series);
    std::ranges::sort(snapshot.holdings, {}, &Holding::stack);
  }

  void Finish() {
    while (kept_ && kept_->has_questions()) {
      const Event* event = reader_.Next();
      if (event == nullptr) return;
      if (event->stream == kSummaryStream) kept_->Apply(*event);
    }
  }

  std::optional<int64_t> LargestGap(uint32_t ordinal) const {
    return kept_ ? gap_at_failure_ : memory_.devices().LargestGap(ordinal);
  }

 private:
  void FollowSummary(const Event& event) {
    (kept_ ? *kept_ : kept_.emplace()).Apply(event);
    gap_at_failure_.reset();
    if (event.detail != nullptr && event.detail->series_failure().has_largest_gap_bytes()) {
      gap_at_failure_ = event.detail->series_failure().largest_gap_bytes();
    }
  }

  EventReader reader_;
  Holdings holdings_;
  MemoryReplay memory_;
  uint64_t now_ns_;
  uint64_t replayed_ = 0;
  // Set once a summary has begun.
  std::optional<KeptHolders> kept_;
  std::optional<int64_t> gap_at_failure_;
};

class SnapshotTaker : public MemoryListener {
 public:
  SnapshotTaker(const TraceFile& file, std::span<const Moment> moments)
      : moments_(moments), snapshots_(moments.size()), replay_(file, *this) {}

  std::vector<Snapshot> Run() && {
    std::map<uint64_t, std::vector<size_t>> by_event;
    for (size_t i = 0; i < moments_.size(); ++i) by_event[moments_[i].event].push_back(i);
    for (auto& [event, indices] : by_event) {
      if (event > 0) replay_.RunTo(event - 1);
      due_ = std::move(indices);
      replay_.RunTo(event);
      for (const size_t i : std::exchange(due_, {}))
        replay_.Take(moments_[i].series, snapshots_[i]);
    }
    replay_.Finish();
    return std::move(snapshots_);
  }

  void OnLevel(Series series, int64_t bytes) override {
    if (due_.empty()) return;
    std::erase_if(due_, [&](size_t i) {
      const bool reached = moments_[i].series == series && moments_[i].level == bytes;
      if (reached) replay_.Take(series, snapshots_[i]);
      return reached;
    });
  }

 private:
  std::span<const Moment> moments_;
  std::vector<Snapshot> snapshots_;
  // The moments within the event that is being replayed.
  std::vector<size_t> due_;
  HoldingsReplay replay_;
};

struct LatestLevels : MemoryListener {
  void OnLevel(Series series, int64_t level) override {
    if (series >= bytes.size()) bytes.resize(series + 1);
    bytes[series] = level;
  }

  std::vector<std::optional<int64_t>> bytes;
};

}  // namespace

Moment Moment::PeakOf(const Window& window, Series series) {
  const int64_t peak = window.Of(series).peak;
  // Nothing is live at any moment of a window whose peak is 0.
  return {series, peak == 0 ? window.end_event : window.Find(series)->peak_event, peak};
}

std::vector<Snapshot> TakeSnapshots(const TraceFile& file, std::span<const Moment> moments) {
  return SnapshotTaker(file, moments).Run();
}

std::vector<Snapshot> TakeSnapshots(const ProcessReport& process, std::span<const Moment> moments) {
  std::vector<Snapshot> snapshots;
  for (const Moment& moment : moments) {
    const auto found = process.end_holders.find({moment.event, moment.series});
    if (moment.level || found == process.end_holders.end()) {
      return TakeSnapshots(*process.file, moments);
    }
    Snapshot& snapshot = snapshots.emplace_back(Snapshot{moment.series, 0, 0, found->second});
    for (const Holding& holding : snapshot.holdings) snapshot.bytes += holding.bytes;
  }
  return snapshots;
}

Snapshot TakeSnapshot(const PeakLocation& peak) {
  const Moment moment = Moment::PeakOf(peak.window(), peak.series);
  return std::move(TakeSnapshots(*peak.process->file, {&moment, 1}).front());
}

std::optional<int64_t> FullSnapshot::OnDevice(DeviceSeries which) const {
  if (!IsCuda(series)) return std::nullopt;
  const auto level = levels.find(CudaSeries(OrdinalOf(series), which));
  return level != levels.end() ? std::optional(level->second) : std::nullopt;
}

std::optional<int64_t> FullSnapshot::CachedBytes() const {
  const std::optional<int64_t> reserved = OnDevice(kReserved), allocated = OnDevice(kAllocated);
  if (!reserved || !allocated || *reserved < *allocated) return std::nullopt;
  return *reserved - *allocated;
}

FullSnapshot TakeFullSnapshot(const ProcessReport& process, Series series, uint64_t event) {
  LatestLevels latest;
  HoldingsReplay replay(*process.file, latest);
  replay.RunTo(event);
  FullSnapshot snapshot;
  replay.Take(series, snapshot);
  for (const auto& [one, peak] : process.peaks) {
    if (one < latest.bytes.size() && latest.bytes[one]) snapshot.levels[one] = *latest.bytes[one];
  }
  if (IsCuda(series)) snapshot.largest_gap_bytes = replay.LargestGap(OrdinalOf(series));
  replay.Finish();
  return snapshot;
}

}  // namespace truepeak

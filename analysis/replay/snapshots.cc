#include "analysis/replay/snapshots.h"

#include <algorithm>
#include <utility>

#include "analysis/replay/kept_holders.h"
#include "analysis/replay/memory_replay.h"

namespace truepeak {
namespace {

// A replay that knows who holds what.
class HoldingsReplay {
 public:
  HoldingsReplay(const TraceFile& file, MemoryListener& listener)
      : reader_(file),
        next_(reader_.Next()),
        memory_(file, {&listener}),
        now_ns_(file.process.start_ns()) {
    memory_.levels().KeepHoldingsIn(holdings_);
  }

  // Stops early before an event that is later than `time_ns`.
  void RunTo(uint64_t event_count, uint64_t time_ns = UINT64_MAX) {
    for (; replayed_ < event_count && next_ != nullptr && next_->time_ns <= time_ns;
         ++replayed_, next_ = reader_.Next()) {
      now_ns_ = next_->time_ns;
      if (next_->stream == kSummaryStream) FollowSummary(*next_);
      memory_.Apply(*next_);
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
    for (; kept_ && kept_->has_questions() && next_ != nullptr; next_ = reader_.Next()) {
      if (next_->stream == kSummaryStream) kept_->Apply(*next_);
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
  const Event* next_;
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

Moment Moment::PeakOf(const Interval& interval, Series series) {
  const int64_t peak = interval.Of(series).peak;
  // Nothing is live at any moment of an interval whose peak is 0.
  return {series, peak == 0 ? interval.end_event : interval.Find(series)->peak_event, peak};
}

std::vector<Snapshot> TakeSnapshots(const TraceFile& file, std::span<const Moment> moments) {
  return SnapshotTaker(file, moments).Run();
}

std::vector<Snapshot> TakeSnapshots(const ProcessReport& process,
                                    std::span<const TimedMoment> moments) {
  std::multimap<uint64_t, size_t> by_time;
  for (size_t i = 0; i < moments.size(); ++i) by_time.emplace(moments[i].time_ns, i);
  std::vector<Snapshot> snapshots(moments.size());
  LatestLevels ignored;
  HoldingsReplay replay(*process.file, ignored);
  for (const auto& [time_ns, i] : by_time) {
    if (time_ns > process.Lifetime().value_or(TimeRange{}).end_ns) break;
    replay.RunTo(UINT64_MAX, time_ns);
    replay.Take(moments[i].series, snapshots[i]);
  }
  replay.Finish();
  return snapshots;
}

Snapshot TakeSnapshot(const PeakLocation& peak) {
  const Moment moment = Moment::PeakOf(peak.interval(), peak.series);
  return std::move(TakeSnapshots(*peak.process->file, {&moment, 1}).front());
}

std::optional<int64_t> FullSnapshot::OnDevice(DeviceKind which) const {
  if (!IsOnDevice(series)) return std::nullopt;
  const auto level = levels.find(DeviceSeries(OrdinalOf(series), which));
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
  if (IsOnDevice(series)) snapshot.largest_gap_bytes = replay.LargestGap(OrdinalOf(series));
  replay.Finish();
  return snapshot;
}

}  // namespace truepeak

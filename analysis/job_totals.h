#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "ledger/memory_listener.h"
#include "ledger/range_map.h"

namespace truepeak {

// The peak of the sum over one host's processes. Each is replayed by itself, and hands in what it
// did. A shared object counts once, however many map it. RSS is left out: it has no true sum.
class JobTotals {
 public:
  // What a stretch of one process's time did to the totals, in time order.
  struct Batch {
    struct Change {
      uint64_t time_ns;
      // For host.shared: how many of `views` make it.
      int64_t bytes : 60;
      Series series : 4;
    };
    struct View {
      SharedObject object;
      uint64_t offset;
      uint64_t size_bytes;
      bool added;
    };

    std::vector<Change> changes;
    std::vector<View> views;
  };

  // Makes one process's batches.
  class Member : public MemoryListener {
   public:
    explicit Member(uint64_t start_ns) : now_ns_(start_ns) {}

    // The time of what follows.
    void At(uint64_t time_ns) { now_ns_ = std::max(now_ns_, time_ns); }

    void OnLevel(Series series, int64_t bytes) override;
    void OnSharedView(const SharedObject& object, uint64_t offset, uint64_t size_bytes,
                      bool added) override;

    // All since the last one.
    Batch TakeBatch();

   private:
    uint64_t now_ns_;
    std::array<int64_t, kHostSeriesCount> levels_{};
    size_t views_told_ = 0;
    Batch batch_;
  };

  static bool Sums(Series series) { return !IsCuda(series) && series != kHostResident; }

  // A member's batches must come in order. Of changes at one time, a lower `member`'s are first.
  void Add(size_t member, Batch batch);

  // Applies the changes before `time_ns`, all of which must have been added. Returns their number.
  size_t ApplyBefore(uint64_t time_ns);

  int64_t PeakOf(Series series) const { return peaks_[series]; }

 private:
  using BySeries = std::array<int64_t, kHostSeriesCount>;

  // One member's changes, of which the first few have been applied.
  struct Backlog {
    std::vector<Batch::Change> changes;
    size_t applied = 0;
    // Only those that have not.
    std::deque<Batch::View> views;
  };

  // A member's changes in a short time.
  struct Run {
    std::span<const Batch::Change> changes;
    std::deque<Batch::View>* views;
  };

  std::vector<Run> TakeRuns(uint64_t before_ns);
  bool ApplyIfBelowPeaks(const std::vector<Run>& runs);
  void ApplyInOrder(std::vector<Run> runs);
  void ApplyView(const Batch::View& view);

  // By member.
  std::map<size_t, Backlog> backlogs_;
  BySeries levels_{};
  BySeries peaks_{};
  // How many views each part of each object has.
  std::map<SharedObject, RangeMap<int>> views_;
};

}  // namespace truepeak

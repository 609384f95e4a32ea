#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ledger/accounting/range_map.h"
#include "ledger/model/memory_listener.h"

namespace truepeak {

// Finds the peak of the sum over one host's processes, for the host's series and for each GPU's
// ("card"). That is not the sum of their peaks, which here would be 11 GiB:
//
//   time   process A   process B   total
//   1      6 GiB       0           6 GiB
//   2      2 GiB       0           2 GiB
//   3      2 GiB       5 GiB       7 GiB, the peak
//
// Each process (a "member") is replayed by itself and hands in batches of changes, which are merged
// in time order. A shared object counts once, however many map it. RSS has no true sum.
//
// The totals are numbered: first the host's series, then kCardSeries for one card after another.
class JobTotals {
 public:
  // The device kinds that have a total.
  static constexpr auto kCardSeries = [] {
    constexpr auto has_total = [](const SeriesRow& row) { return (row.traits & kHasTotal) != 0; };
    constexpr std::span kDeviceRows = std::span(kSeriesTable).subspan(kHostSeriesCount);
    std::array<DeviceKind, std::ranges::count_if(kDeviceRows, has_total)> kinds{};
    for (size_t kind = 0, count = 0; kind < kDeviceKindCount; ++kind) {
      if (has_total(kDeviceRows[kind])) kinds[count++] = static_cast<DeviceKind>(kind);
    }
    return kinds;
  }();

  // The changes that some consecutive events of one process made to the totals, in time order.
  struct Batch {
    struct Change {
      uint64_t time_ns;
      // The change in bytes. For host.shared, it is instead how many entries of `views` to apply.
      int64_t bytes : 53;
      size_t total : 11;  // The number of the total that changes; see the class comment.
    };
    struct View {
      SharedObject object;
      uint64_t offset;
      uint64_t size_bytes;
      bool added;
    };

    std::vector<Change> changes;
    std::vector<View> views;
    // The UUIDs of the process's cards, in the order in which `changes` numbers them.
    std::vector<std::string> cards;
  };

  // Makes one process's batches.
  class Member : public MemoryListener {
   public:
    explicit Member(uint64_t start_ns) : now_ns_(start_ns) {}

    // Sets the time of the changes that follow.
    void At(uint64_t time_ns) { now_ns_ = std::max(now_ns_, time_ns); }

    // Names a device's card. From now on, all the device's memory counts in that card's totals.
    void NameCard(uint32_t ordinal, const std::string& uuid);

    void OnLevel(Series series, int64_t bytes) override;
    void OnSharedView(const SharedObject& object, uint64_t offset, uint64_t size_bytes,
                      bool added) override;

    Batch TakeBatch();

   private:
    struct DeviceLevels {
      // The device's index in `cards_`, once NameCard has given its UUID.
      std::optional<size_t> card;
      std::array<int64_t, kCardSeries.size()> levels{};
    };

    void OnDeviceLevel(Series series, int64_t bytes);
    void AddChange(size_t total, int64_t bytes);

    uint64_t now_ns_;
    std::array<int64_t, kHostSeriesCount> levels_{};
    std::map<uint32_t, DeviceLevels> devices_;  // By ordinal.
    std::vector<std::string> cards_;
    size_t views_told_ = 0;
    Batch batch_;
  };

  // Whether the host has a total of this series.
  static bool Sums(Series series) { return !IsOnDevice(series) && HasTrait(series, kHasTotal); }

  // A member's batches must come in order. Simultaneous changes are applied in order of `member`.
  void Add(size_t member, Batch batch);

  // Applies the changes before `time_ns`, all of which must have been added. Returns their number.
  size_t ApplyBefore(uint64_t time_ns);

  int64_t PeakOf(Series series) const { return peaks_[series]; }

  // Nothing for a card that no member named, or a series that is not in kCardSeries.
  std::optional<int64_t> PeakOnCard(const std::string& uuid, DeviceKind which) const;

 private:
  // More cards than any host has, yet few enough for their totals' numbers to fit Change::total.
  static constexpr size_t kMostCards = 256;

  using ByTotal = std::vector<int64_t>;

  // One member's changes, of which the first `applied` are already in the totals.
  struct Backlog {
    std::vector<Batch::Change> changes;
    size_t applied = 0;
    // Only the views whose changes have not been applied.
    std::deque<Batch::View> views;
  };

  // Some consecutive changes of one member.
  struct Run {
    std::span<const Batch::Change> changes;
    std::deque<Batch::View>* views;
  };

  void RenumberCards(Batch& batch);
  std::vector<Run> TakeRuns(uint64_t before_ns);
  bool ApplyIfBelowPeaks(const std::vector<Run>& runs);
  void ApplyInOrder(std::vector<Run> runs);
  void ApplyView(const Batch::View& view);

  std::map<size_t, Backlog> backlogs_;  // By member.
  // Each card's number, by UUID. Cards beyond kMostCards share one number, which is never reported.
  std::map<std::string, size_t> cards_;
  ByTotal levels_ = ByTotal(kHostSeriesCount);
  ByTotal peaks_ = ByTotal(kHostSeriesCount);
  // How many mappings cover each byte range of each shared object.
  std::map<SharedObject, RangeMap<int>> views_;
};

}  // namespace truepeak

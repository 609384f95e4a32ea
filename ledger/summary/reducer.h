#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ledger/accounting/step_markers.h"
#include "ledger/model/memory_listener.h"
#include "ledger/summary/peak_holders.h"

namespace truepeak {

// The steps of a phase whose holders a summary trace always keeps, at the peak or at the end. Both
// thin out as the run goes on: 1 peak and 16 ends for each doubling of the index.
constexpr bool KeepsPeakOfStep(uint64_t index) { return index < 8 || std::has_single_bit(index); }
constexpr bool KeepsEndOfStep(uint64_t index) {
  return index % std::max<uint64_t>(std::bit_floor(index) / 16, 1) == 0;
}

// Boils every change of a process's memory down to a summary trace: between two events that are
// copied, such as step markers, only each series' highest and last level.
//
//   told      begin   5   9   7   12   3   4   end
//   written   begin               12       4   end
//
// Replayed, that gives every step the same start, peak and end. The holders are written for a few
// peaks only. The Reducer's size is proportional to the number of holders, not of steps.
class Reducer : public MemoryListener, public HoldingListener {
 public:
  // Sets the time of the calls that follow.
  void MoveTo(uint64_t ticks) { now_ = ticks; }

  void Add(Series series, const Holding& change) override {
    GrownTo(series, tracks_).holders.Add(change);
  }
  void OnLevel(Series series, int64_t bytes) override;
  void OnScopeLevel(ScopeId scope, Series series, int64_t bytes) override;

  void Fail(Series series, uint64_t size_bytes, StackId stack,
            std::optional<int64_t> largest_gap_bytes);

  // Copies an event into the summary. Scopes' levels are written only before a Sample.
  void Pass(uint32_t event_field, std::string_view message);

  // Ends a step, or the time between steps. Call it before Pass() of the marker that made the cut.
  void EndInterval(const StepMarkers::Cut& cut);

  // The records that are final. The caller removes those that it has stored.
  std::vector<Record>& records() { return out_.records(); }

  // records(), and all that would follow if the process ended now, including the present holders.
  SummaryRecords Closed();

 private:
  // What has happened to a level since it was last written.
  struct Change {
    int64_t bytes = 0;
    int64_t highest_bytes = 0;
    // The ticks of `highest_bytes`; nothing unless the level has risen above what was written.
    std::optional<uint64_t> highest_at;
    // The ticks of `bytes`. Empty if that level is already written, or is the highest level.
    std::optional<uint64_t> changed_at;

    void Set(int64_t level, uint64_t ticks);
  };
  struct Track {
    bool is_measured = false;
    Change change;
    // The open interval's peak, and the number of that level's record. `holders` is marked there.
    int64_t peak_bytes = 0;
    uint64_t peak_level = 0;
    PeakHolders holders;
    // After a refused request: the rise which shows that a retry has succeeded.
    std::optional<int64_t> refused_bytes;
  };
  struct Kept {
    Series series;
    int64_t bytes;
    uint64_t level;
    SharedHolders holders;
  };

  bool HasHolders(Series series) const { return tracks_[series].is_measured && !IsSampled(series); }
  void WriteChanges(SummaryRecords& out, bool with_scopes) const;
  void Flush(bool with_scopes = false);
  void Offer(const std::string& phase, Series series);

  SummaryRecords out_;
  uint64_t now_ = 0;
  std::vector<Track> tracks_;
  std::map<std::pair<ScopeId, Series>, Change> scopes_;
  bool has_steps_ = false;
  // By phase and then series: the highest peaks, highest first.
  std::map<std::string, std::vector<std::vector<Kept>>> highest_;
  // The holders at each series' latest refusals, oldest first. Each series has its own list, so
  // that the driver's refusals, which often succeed on a retry, never push out a pool's refusals.
  std::map<Series, std::vector<std::vector<Kept>>> failures_;
};

}  // namespace truepeak

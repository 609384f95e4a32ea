#pragma once

#include <array>
#include <cstdint>
#include <map>

#include "ledger/memory_listener.h"
#include "ledger/range_map.h"

namespace truepeak {

// The peak of the sum over one host's processes, whose events must be replayed in one time order.
// A shared object counts once, however many of them map it. RSS is left out: it has no true sum.
class JobTotals {
 public:
  // One process's connection to the totals.
  class Member : public MemoryListener {
   public:
    explicit Member(JobTotals& totals) : totals_(totals) {}

    void OnLevel(Series series, int64_t bytes) override;
    void OnSharedView(const SharedObject& object, uint64_t offset, uint64_t size_bytes,
                      bool added) override;

   private:
    JobTotals& totals_;
    std::array<int64_t, kHostSeriesCount> levels_{};
  };

  static bool Sums(Series series) { return !IsCuda(series) && series != kHostResident; }

  int64_t PeakOf(Series series) const { return peaks_[series]; }

 private:
  std::array<int64_t, kHostSeriesCount> levels_{};
  std::array<int64_t, kHostSeriesCount> peaks_{};
  // How many views each part of each object has.
  std::map<SharedObject, RangeMap<int>> views_;
};

}  // namespace truepeak

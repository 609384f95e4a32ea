#include "analysis/job_totals.h"

#include <algorithm>
#include <utility>

namespace truepeak {

void JobTotals::Member::OnLevel(Series series, int64_t bytes) {
  if (!Sums(series)) return;
  int64_t& total = totals_.levels_[series];
  if (series != kHostShared) total += bytes - std::exchange(levels_[series], bytes);
  totals_.peaks_[series] = std::max(totals_.peaks_[series], total);
}

void JobTotals::Member::OnSharedView(const SharedObject& object, uint64_t offset,
                                     uint64_t size_bytes, bool added) {
  RangeMap<int>& views = totals_.views_[object];
  int64_t& total = totals_.levels_[kHostShared];
  uint64_t done = offset;
  const auto add_first_view_up_to = [&](uint64_t end) {
    if (!added || end <= done) return;
    views.Insert({done, end, 1});
    total += static_cast<int64_t>(end - done);
  };
  views.Extract(offset, offset + size_bytes, [&](RangeMap<int>::Piece piece) {
    add_first_view_up_to(piece.start);
    done = piece.end;
    piece.value += added ? 1 : -1;
    if (piece.value > 0) {
      views.Insert(piece);
    } else {
      total -= piece.size();
    }
  });
  add_first_view_up_to(offset + size_bytes);
  if (views.empty()) totals_.views_.erase(object);
}

}  // namespace truepeak

#include "analysis/job_totals.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <tuple>
#include <utility>

namespace truepeak {

void JobTotals::Member::OnLevel(Series series, int64_t bytes) {
  if (!Sums(series)) return;
  const int64_t change = series == kHostShared
                             ? static_cast<int64_t>(batch_.views.size() -
                                                    std::exchange(views_told_, batch_.views.size()))
                             : bytes - std::exchange(levels_[series], bytes);
  if (change != 0) batch_.changes.push_back({now_ns_, change, series});
}

void JobTotals::Member::OnSharedView(const SharedObject& object, uint64_t offset,
                                     uint64_t size_bytes, bool added) {
  batch_.views.push_back({object, offset, size_bytes, added});
}

JobTotals::Batch JobTotals::Member::TakeBatch() {
  // A process's last views go without a new level.
  OnLevel(kHostShared, 0);
  views_told_ = 0;
  return std::exchange(batch_, {});
}

void JobTotals::Add(size_t member, Batch batch) {
  if (!batch.changes.empty()) backlogs_[member].batches.push_back(std::move(batch));
}

size_t JobTotals::ApplyBefore(uint64_t time_ns) {
  using Turn = std::tuple<uint64_t, size_t, Backlog*>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  for (auto& [member, backlog] : backlogs_) turns.emplace(backlog.next_ns(), member, &backlog);
  size_t count = 0;
  while (!turns.empty() && std::get<0>(turns.top()) < time_ns) {
    const auto [next_ns, member, backlog] = turns.top();
    turns.pop();
    uint64_t before_ns = time_ns;
    if (!turns.empty() && std::get<0>(turns.top()) < time_ns) {
      before_ns = std::get<0>(turns.top()) + (member < std::get<1>(turns.top()) ? 1 : 0);
    }
    count += ApplyRun(*backlog, before_ns);
    if (backlog->batches.empty()) {
      backlogs_.erase(member);
    } else {
      turns.emplace(backlog->next_ns(), member, backlog);
    }
  }
  return count;
}

// Within the first batch.
size_t JobTotals::ApplyRun(Backlog& backlog, uint64_t before_ns) {
  const Batch& batch = backlog.batches.front();
  size_t next = backlog.next_change;
  for (; next < batch.changes.size() && batch.changes[next].time_ns < before_ns; ++next) {
    const Batch::Change& change = batch.changes[next];
    if (change.series == kHostShared) {
      for (int64_t i = 0; i < change.bytes; ++i) ApplyView(batch.views[backlog.next_view++]);
    } else {
      levels_[change.series] += change.bytes;
    }
    peaks_[change.series] = std::max(peaks_[change.series], levels_[change.series]);
  }
  const size_t count = next - std::exchange(backlog.next_change, next);
  if (next == batch.changes.size()) {
    backlog.batches.pop_front();
    backlog.next_change = backlog.next_view = 0;
  }
  return count;
}

void JobTotals::ApplyView(const Batch::View& view) {
  RangeMap<int>& views = views_[view.object];
  int64_t& total = levels_[kHostShared];
  uint64_t done = view.offset;
  const auto add_first_view_up_to = [&](uint64_t end) {
    if (!view.added || end <= done) return;
    views.Insert({done, end, 1});
    total += static_cast<int64_t>(end - done);
  };
  views.Extract(view.offset, view.offset + view.size_bytes, [&](RangeMap<int>::Piece piece) {
    add_first_view_up_to(piece.start);
    done = piece.end;
    piece.value += view.added ? 1 : -1;
    if (piece.value > 0) {
      views.Insert(piece);
    } else {
      total -= piece.size();
    }
  });
  add_first_view_up_to(view.offset + view.size_bytes);
  if (views.empty()) views_.erase(view.object);
}

}  // namespace truepeak

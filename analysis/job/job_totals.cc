#include "analysis/job/job_totals.h"

#include <algorithm>
#include <utility>

namespace truepeak {
namespace {

constexpr size_t kTotalsPerCard = JobTotals::kCardSeries.size();

// The kind's index in kCardSeries, or kTotalsPerCard if the kind has no total.
size_t PlaceAmongCardSeries(DeviceKind which) {
  return std::ranges::find(JobTotals::kCardSeries, which) - JobTotals::kCardSeries.begin();
}

size_t CardTotal(size_t card, size_t place) {
  return kHostSeriesCount + card * kTotalsPerCard + place;
}

}  // namespace

void JobTotals::Member::NameCard(uint32_t ordinal, const std::string& uuid) {
  if (uuid.empty() || cards_.size() == kMostCards || devices_[ordinal].card) return;
  DeviceLevels& device = devices_[ordinal];
  device.card = cards_.size();
  cards_.push_back(uuid);
  for (size_t place = 0; place < kTotalsPerCard; ++place) {
    AddChange(CardTotal(*device.card, place), device.levels[place]);
  }
}

void JobTotals::Member::OnLevel(Series series, int64_t bytes) {
  if (series == kHostShared) {
    const size_t told = std::exchange(views_told_, batch_.views.size());
    AddChange(series, static_cast<int64_t>(views_told_ - told));
  } else if (Sums(series)) {
    AddChange(series, bytes - std::exchange(levels_[series], bytes));
  } else if (IsOnDevice(series)) {
    OnDeviceLevel(series, bytes);
  }
}

void JobTotals::Member::OnDeviceLevel(Series series, int64_t bytes) {
  const size_t place = PlaceAmongCardSeries(KindOf(series));
  if (place == kTotalsPerCard) return;
  DeviceLevels& device = devices_[OrdinalOf(series)];
  const int64_t change = bytes - std::exchange(device.levels[place], bytes);
  if (device.card) AddChange(CardTotal(*device.card, place), change);
}

void JobTotals::Member::AddChange(size_t total, int64_t bytes) {
  if (bytes == 0) return;
  Batch::Change& added = batch_.changes.emplace_back();
  added.time_ns = now_ns_;
  added.bytes = bytes;
  added.total = total;
}

void JobTotals::Member::OnSharedView(const SharedObject& object, uint64_t offset,
                                     uint64_t size_bytes, bool added) {
  batch_.views.push_back({object, offset, size_bytes, added});
}

JobTotals::Batch JobTotals::Member::TakeBatch() {
  // When a process ends, its views are removed without a call of OnLevel, so flush them here.
  OnLevel(kHostShared, 0);
  views_told_ = 0;
  Batch batch = std::exchange(batch_, {});
  batch_.changes.reserve(batch.changes.size());
  batch.cards = cards_;
  return batch;
}

void JobTotals::Add(size_t member, Batch batch) {
  RenumberCards(batch);
  if (batch.changes.empty()) return;
  Backlog& backlog = backlogs_[member];
  std::vector<Batch::Change>& changes = backlog.changes;
  if (backlog.applied > changes.size() / 2) {
    changes.erase(changes.begin(), changes.begin() + std::exchange(backlog.applied, 0));
  }
  if (changes.empty()) {
    changes = std::move(batch.changes);
  } else {
    changes.insert(changes.end(), batch.changes.begin(), batch.changes.end());
  }
  backlog.views.insert(backlog.views.end(), batch.views.begin(), batch.views.end());
}

size_t JobTotals::ApplyBefore(uint64_t time_ns) {
  size_t count = 0;
  for (std::vector<Run> runs; !(runs = TakeRuns(time_ns)).empty();) {
    for (const Run& run : runs) count += run.changes.size();
    if (!ApplyIfBelowPeaks(runs)) ApplyInOrder(std::move(runs));
  }
  return count;
}

std::optional<int64_t> JobTotals::PeakOnCard(const std::string& uuid, DeviceKind which) const {
  const auto card = cards_.find(uuid);
  const size_t place = PlaceAmongCardSeries(which);
  if (card == cards_.end() || card->second == kMostCards || place == kTotalsPerCard) {
    return std::nullopt;
  }
  return peaks_[CardTotal(card->second, place)];
}

// Changes the batch's card numbers from the process's own to those of the whole host.
void JobTotals::RenumberCards(Batch& batch) {
  if (batch.cards.empty()) return;
  std::vector<size_t> numbers;
  numbers.reserve(batch.cards.size());
  for (const std::string& uuid : batch.cards) {
    numbers.push_back(cards_.try_emplace(uuid, std::min(cards_.size(), kMostCards)).first->second);
  }
  levels_.resize(CardTotal(std::min(cards_.size(), kMostCards + 1), 0));
  peaks_.resize(levels_.size());
  for (Batch::Change& change : batch.changes) {
    if (change.total < kHostSeriesCount) continue;
    const size_t own = change.total - kHostSeriesCount;
    change.total = CardTotal(numbers[own / kTotalsPerCard], own % kTotalsPerCard);
  }
}

// Takes each member's next changes before `before_ns`, stopping all when one has made 256.
std::vector<JobTotals::Run> JobTotals::TakeRuns(uint64_t before_ns) {
  constexpr size_t kChanges = 256;
  std::erase_if(backlogs_,
                [](auto& one) { return one.second.applied == one.second.changes.size(); });
  for (const auto& [member, backlog] : backlogs_) {
    const size_t last = std::min(backlog.applied + kChanges, backlog.changes.size() - 1);
    if (backlog.changes[last].time_ns < before_ns) before_ns = backlog.changes[last].time_ns + 1;
  }
  std::vector<Run> runs;
  for (auto& [member, backlog] : backlogs_) {
    const auto first = backlog.changes.cbegin() + static_cast<ptrdiff_t>(backlog.applied);
    const auto end = std::find_if(first, backlog.changes.cend(), [&](const Batch::Change& one) {
      return one.time_ns >= before_ns;
    });
    backlog.applied += end - first;
    if (end != first) runs.push_back({{first, end}, &backlog.views});
  }
  return runs;
}

// The fast path. If no total would reach a new peak even with every member at its highest level,
// the order of the changes does not matter. Otherwise this returns false, and applies nothing.
bool JobTotals::ApplyIfBelowPeaks(const std::vector<Run>& runs) {
  ByTotal levels = levels_;
  ByTotal bounds = levels_;
  ByTotal gains(levels_.size());
  ByTotal rises(levels_.size());
  for (const Run& run : runs) {
    for (const Batch::Change& change : run.changes) {
      if (change.total == kHostShared) return false;
      rises[change.total] = std::max(rises[change.total], gains[change.total] += change.bytes);
    }
    for (size_t total = 0; total < levels.size(); ++total) {
      levels[total] += std::exchange(gains[total], 0);
      if ((bounds[total] += std::exchange(rises[total], 0)) > peaks_[total]) return false;
    }
  }
  levels_ = std::move(levels);
  return true;
}

void JobTotals::ApplyInOrder(std::vector<Run> runs) {
  // The times are kept in an array of their own, so that the search for the earliest has no branch.
  std::vector<uint64_t> next_ns;
  next_ns.reserve(runs.size());
  size_t left = 0;
  for (const Run& run : runs) {
    next_ns.push_back(run.changes.front().time_ns);
    left += run.changes.size();
  }
  for (; left > 0; --left) {
    size_t earliest = 0;
    uint64_t earliest_ns = UINT64_MAX;
    for (size_t i = 0; i < next_ns.size(); ++i) {
      earliest = next_ns[i] < earliest_ns ? i : earliest;
      earliest_ns = std::min(earliest_ns, next_ns[i]);
    }
    Run& run = runs[earliest];
    const Batch::Change& change = run.changes.front();
    if (change.total == kHostShared) {
      for (int64_t i = 0; i < change.bytes; ++i, run.views->pop_front())
        ApplyView(run.views->front());
    } else {
      levels_[change.total] += change.bytes;
    }
    peaks_[change.total] = std::max(peaks_[change.total], levels_[change.total]);
    run.changes = run.changes.subspan(1);
    next_ns[earliest] = run.changes.empty() ? UINT64_MAX : run.changes.front().time_ns;
  }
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

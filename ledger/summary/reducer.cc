#include "ledger/summary/reducer.h"

#include <tuple>
#include <utility>

namespace truepeak {

void Reducer::Change::Set(int64_t level, uint64_t ticks) {
  bytes = level;
  changed_at = ticks;
  if (level <= highest_bytes) return;
  highest_bytes = level;
  highest_at = std::exchange(changed_at, std::nullopt);
}

void Reducer::OnLevel(Series series, int64_t bytes) {
  Track& track = GrownTo(series, tracks_);
  const bool is_first = !std::exchange(track.is_measured, true);
  const bool is_retry = track.refused_bytes && bytes - track.change.bytes >= *track.refused_bytes;
  if (is_first || is_retry) Flush();
  track.change.Set(bytes, now_);
  if (is_first || bytes > track.peak_bytes) {
    track.peak_bytes = bytes;
    // The peak will be this series' next record: the highest level is written before the last.
    track.peak_level = out_.LastLevel(series) + 1;
    track.holders.Mark();
  }
  if (is_retry) track.refused_bytes.reset();
  if (is_first || is_retry) Flush();
}

void Reducer::OnScopeLevel(ScopeId scope, Series series, int64_t bytes) {
  scopes_[{scope, series}].Set(bytes, now_);
}

void Reducer::Fail(Series series, uint64_t size_bytes, StackId stack,
                   std::optional<int64_t> largest_gap_bytes) {
  constexpr size_t kFailuresKept = 4;
  Flush();
  out_.MoveTo(now_);
  out_.AddFailure(series, size_bytes, stack, largest_gap_bytes);
  GrownTo(series, tracks_).refused_bytes = LeastRetryBytes(series, size_bytes);
  std::vector<std::vector<Kept>>& latest = failures_[series];
  if (latest.size() == kFailuresKept) latest.erase(latest.begin());
  std::vector<Kept>& all = latest.emplace_back();
  for (Series one = 0; one < tracks_.size(); ++one) {
    if (HasHolders(one)) all.push_back({one, 0, out_.LastLevel(one), tracks_[one].holders.Now()});
  }
}

void Reducer::Pass(uint32_t event_field, std::string_view message) {
  Flush(/*with_scopes=*/event_field == field::Event::kSample);
  out_.MoveTo(now_);
  out_.AddEvent(event_field, message);
}

void Reducer::EndInterval(const StepMarkers::Cut& cut) {
  Flush();
  const std::optional<StepFacts>& step = cut.step;
  const std::string phase(step ? step->phase : kOutsideNames[has_steps_ ? kBetween : kStartup]);
  has_steps_ |= step.has_value();
  for (Series series = 0; series < tracks_.size(); ++series) {
    if (!HasHolders(series)) continue;
    Track& track = tracks_[series];
    if (step && KeepsPeakOfStep(step->index)) {
      out_.Keep(series, track.peak_level, track.holders.AtMark());
    } else {
      Offer(phase, series);
    }
    track.peak_bytes = track.change.bytes;
    track.peak_level = out_.LastLevel(series);
    track.holders.Mark();
    if (step && KeepsEndOfStep(step->index)) {
      out_.Keep(series, track.peak_level, track.holders.Now());
    }
  }
}

SummaryRecords Reducer::Closed() {
  SummaryRecords out = out_;
  WriteChanges(out, /*with_scopes=*/true);
  const auto keep = [&](const std::vector<std::vector<Kept>>& lists) {
    for (const std::vector<Kept>& list : lists) {
      for (const Kept& kept : list) out.Keep(kept.series, kept.level, kept.holders);
    }
  };
  for (const auto& [phase, lists] : highest_) keep(lists);
  for (const auto& [series, lists] : failures_) keep(lists);
  for (Series series = 0; series < tracks_.size(); ++series) {
    if (!HasHolders(series)) continue;
    out.Keep(series, tracks_[series].peak_level, tracks_[series].holders.AtMark());
    out.Keep(series, out.LastLevel(series), tracks_[series].holders.Now());
  }
  return out;
}

void Reducer::WriteChanges(SummaryRecords& out, bool with_scopes) const {
  // Each is: ticks; whether it is a last level; the scope, for a scope's level; series; bytes.
  std::vector<std::tuple<uint64_t, bool, std::optional<ScopeId>, Series, int64_t>> levels;
  const auto list = [&](std::optional<ScopeId> scope, Series series, const Change& change) {
    if (change.highest_at) {
      levels.emplace_back(*change.highest_at, false, scope, series, change.highest_bytes);
    }
    if (change.changed_at) {
      levels.emplace_back(std::max(*change.changed_at, change.highest_at.value_or(0)), true, scope,
                          series, change.bytes);
    }
  };
  for (Series series = 0; series < tracks_.size(); ++series) {
    list(std::nullopt, series, tracks_[series].change);
  }
  if (with_scopes) {
    for (const auto& [key, change] : scopes_) list(key.first, key.second, change);
  }
  std::ranges::sort(levels);
  for (const auto& [ticks, is_last, scope, series, bytes] : levels) {
    out.MoveTo(ticks);
    scope ? out.AddScopeLevel(*scope, series, bytes) : out.AddLevel(series, bytes);
  }
}

void Reducer::Flush(bool with_scopes) {
  WriteChanges(out_, with_scopes);
  const auto start_anew = [](Change& change) { change = {change.bytes, change.bytes, {}, {}}; };
  for (Track& track : tracks_) start_anew(track.change);
  if (!with_scopes) return;
  for (auto& [key, change] : scopes_) start_anew(change);
}

void Reducer::Offer(const std::string& phase, Series series) {
  constexpr size_t kPeaksKept = 3;
  constexpr size_t kPhasesKept = 64;
  Track& track = tracks_[series];
  // Phases beyond the limit share one list, so the run's peak is always kept.
  const bool has_own = highest_.size() < kPhasesKept || highest_.contains(phase);
  std::vector<Kept>& list = GrownTo(series, highest_[has_own ? phase : std::string()]);
  if ((list.size() == kPeaksKept && track.peak_bytes <= list.back().bytes) ||
      std::ranges::count(list, track.peak_level, &Kept::level) != 0) {
    return;
  }
  list.insert(std::ranges::upper_bound(list, track.peak_bytes, std::greater(), &Kept::bytes),
              {series, track.peak_bytes, track.peak_level, track.holders.AtMark()});
  if (list.size() > kPeaksKept) list.pop_back();
}

}  // namespace truepeak

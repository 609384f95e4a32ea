#include "analysis/gate/line_highs.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "analysis/replay/memory_replay.h"

namespace truepeak::gate {
namespace {

class HighsReplay {
 public:
  HighsReplay(const TraceFile& file, std::span<const SeriesInterval> intervals,
              Attribution& attribution)
      : attribution_(attribution), reader_(file), memory_(file, {}) {
    memory_.levels().KeepHoldingsIn(changes_);
    for (const SeriesInterval& interval : intervals) {
      watches_.push_back({interval, {}});
      held_.try_emplace(interval.series);
      last_event_ = std::max(last_event_, interval.interval->end_event);
    }
    for (Watch& watch : watches_) unopened_.push_back(&watch);
    std::ranges::sort(unopened_, std::greater(),
                      [](Watch* one) { return one->interval->start_ns; });
  }

  std::vector<std::vector<Line>> Run() && {
    for (uint64_t number = 1; number <= last_event_; ++number) {
      const Event* event = reader_.Next();
      if (event == nullptr) break;
      const bool watched = OpenAndClose(number, event->time_ns);
      memory_.Apply(*event);
      if (watched) Settle();
    }
    std::vector<std::vector<Line>> all;
    for (const Watch& watch : watches_) {
      std::vector<Line>& lines = all.emplace_back();
      for (const auto& [index, bytes] : watch.highs) {
        if (bytes > 0) lines.emplace_back(lines_[index]).highest_bytes = bytes;
      }
    }
    return all;
  }

 private:
  // By index into `lines_`.
  using BytesByLine = absl::flat_hash_map<size_t, int64_t>;

  struct Watch : SeriesInterval {
    BytesByLine highs;
  };

  // Before an event. Returns whether it is in any interval.
  bool OpenAndClose(uint64_t number, uint64_t time_ns) {
    const auto is_over = [number](Watch* watch) { return number > watch->interval->end_event; };
    std::erase_if(open_, is_over);
    for (; !unopened_.empty() && time_ns >= unopened_.back()->interval->start_ns;
         unopened_.pop_back()) {
      Watch* watch = unopened_.back();
      if (is_over(watch)) continue;
      Settle();
      // Its tables have grown meanwhile, and would be slow to read after each event.
      changes_ = Holdings();
      watch->highs = held_[watch->series];
      open_.push_back(watch);
    }
    return !open_.empty();
  }

  // Moves `changes_` into `held_`.
  void Settle() {
    for (auto& [series, held] : held_) {
      const std::vector<Holding> changes = changes_.Of(series);
      for (const Holding& change : changes) {
        changes_.Add(series, {change.stack, -change.bytes, -change.count});
        held[IndexOf(change.stack)] += change.bytes;
      }
      // Only now: a realloc may take from one of a line's stacks and give to another.
      for (const Holding& change : changes) {
        if (change.bytes > 0) Raise(series, IndexOf(change.stack));
      }
    }
  }

  void Raise(Series series, size_t index) {
    for (Watch* watch : open_) {
      if (watch->series != series) continue;
      int64_t& high = watch->highs[index];
      high = std::max(high, held_[series][index]);
    }
  }

  size_t IndexOf(StackId stack) {
    const auto [known, is_new] = indices_by_stack_.try_emplace(stack);
    if (is_new) {
      const Line line = LineOf(attribution_.Describe(stack, Grouping::kLine));
      known->second = indices_by_key_.try_emplace(line.key(), lines_.size()).first->second;
      if (known->second == lines_.size()) lines_.push_back(line);
    }
    return known->second;
  }

  Attribution& attribution_;
  EventReader reader_;
  // Only those since the last Settle.
  Holdings changes_;
  MemoryReplay memory_;
  std::map<Series, BytesByLine> held_;
  std::vector<Watch> watches_;
  // The latest start first.
  std::vector<Watch*> unopened_;
  std::vector<Watch*> open_;
  uint64_t last_event_ = 0;
  std::vector<Line> lines_;
  std::map<Line::Key, size_t> indices_by_key_;
  absl::flat_hash_map<StackId, size_t> indices_by_stack_;
};

}  // namespace

std::vector<std::vector<Line>> FindLineHighs(const TraceFile& file,
                                             std::span<const SeriesInterval> intervals,
                                             Attribution& attribution) {
  if (file.has_summary()) return std::vector<std::vector<Line>>(intervals.size());
  return HighsReplay(file, intervals, attribution).Run();
}

}  // namespace truepeak::gate

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ledger/accounting/scope_levels.h"
#include "ledger/device/slab_lookback.h"
#include "ledger/summary/reducer.h"

namespace truepeak::accounting {

// One thing that a SummaryWriter has been told, kept until it is passed to the Reducer.
struct SummaryEntry {
  struct Hold {
    Series series;
    Holding change;
  };
  struct Level {
    Series series;
    int64_t change;
  };
  // A Hold and a Level in one, which apply only if the verdict on a driver block says so.
  struct Dependent : Hold {};
  struct Failure {
    Series series;
    uint64_t size_bytes;
    StackId stack;
    std::optional<int64_t> largest_gap_bytes;
  };
  struct Scope {
    ScopeId id;
    ScopeId parent;
  };
  struct Event {
    uint32_t field;
    std::string message;
  };
  using What = std::variant<Hold, Level, Dependent, Failure, Scope, Event, StepMarkers::Cut>;

  uint64_t ticks;
  // The first entry of an event. Just before it, each series' holders add up to the series' level.
  bool begins_an_event;
  What what;
};

using LatestEntries = SlabLookback<SummaryEntry>;

// Stands in for a Reducer in the summary's tail, and writes every change, not only a few.
struct TailWriter : MemoryListener {
  void MoveTo(uint64_t ticks) { out.MoveTo(ticks); }
  void Add(Series series, const Holding& change) { out.AddHold(series, change); }
  void OnLevel(Series series, int64_t bytes) override {
    out.AddLevel(series, bytes);
    if (!IsSampled(series)) out.AddKeep(series, 0);
  }
  void OnScopeLevel(ScopeId scope, Series series, int64_t bytes) override {
    out.AddScopeLevel(scope, series, bytes);
  }
  void Fail(Series series, uint64_t size_bytes, StackId stack, std::optional<int64_t> gap_bytes) {
    out.AddFailure(series, size_bytes, stack, gap_bytes);
  }
  void Pass(uint32_t event_field, std::string_view message) { out.AddEvent(event_field, message); }
  void EndInterval(const StepMarkers::Cut& /*cut*/) {}

  SummaryRecords out;
};

// Tells a Reducer or a TailWriter of entries, in order.
template <typename Writer>
struct EntryPlayer {
  EntryPlayer() = default;
  EntryPlayer(const EntryPlayer&) = delete;
  EntryPlayer& operator=(const EntryPlayer&) = delete;

  void ContinueFrom(const auto& other) {
    levels = other.levels;
    scopes = other.scopes;
    scopes.TellTo({&writer});
  }

  void Play(const LatestEntries::Entry& entry) {
    writer.MoveTo(entry.change.ticks);
    if (!entry.counts) return;
    const SummaryEntry::What* what = &entry.change.what;
    if (const auto* hold = std::get_if<SummaryEntry::Hold>(what)) {
      Hold(*hold);
    } else if (const auto* level = std::get_if<SummaryEntry::Level>(what)) {
      Change(level->series, level->change);
    } else if (const auto* dependent = std::get_if<SummaryEntry::Dependent>(what)) {
      Hold(*dependent);
      Change(dependent->series, dependent->change.bytes);
    } else if (const auto* failure = std::get_if<SummaryEntry::Failure>(what)) {
      writer.Fail(failure->series, failure->size_bytes, failure->stack, failure->largest_gap_bytes);
    } else if (const auto* scope = std::get_if<SummaryEntry::Scope>(what)) {
      scopes.Define(scope->id, scope->parent);
    } else if (const auto* event = std::get_if<SummaryEntry::Event>(what)) {
      writer.Pass(event->field, event->message);
    } else if (const auto* cut = std::get_if<StepMarkers::Cut>(what)) {
      writer.EndInterval(*cut);
    }
  }

  void Hold(const SummaryEntry::Hold& hold) {
    writer.Add(hold.series, hold.change);
    scopes.Hold(hold.series, hold.change);
  }

  void Change(Series series, int64_t change) {
    if (series >= levels.size()) levels.resize(series + 1);
    levels[series] += change;
    writer.OnLevel(series, levels[series]);
    scopes.Settle(series, levels[series]);
  }

  Writer writer;
  // The present level of each series.
  std::vector<int64_t> levels;
  ScopeLevels scopes{std::vector<MemoryListener*>{&writer}};
};

}  // namespace truepeak::accounting

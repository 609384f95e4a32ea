#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "interpose/accounting/summary_entry.h"
#include "interpose/runtime/scratch_stack.h"
#include "ledger/ledger.h"
#include "ledger/summary/summary_filter.h"

namespace truepeak::accounting {

// Writes this process's summary trace. Until Begin(), it only keeps the levels and holders that a
// summary would start from. After that, a change passes through three stages:
//
//   stage                                       where a reader finds it, also after a kill
//   1. among the latest 4,096 entries or more   at the end of the tail, in the buffers file
//   2. in the Reducer                           at the start of the tail, as if the process ended
//   3. final                                    in the trace
//
// Stage 1 is a SlabLookback. After a cuMemAlloc of 8 GiB, the tail says "used is 8 GiB". When a
// pool cuts 1 GiB from that block, the tail is rewritten to "reserved is 8 GiB, used is 1 GiB".
class SummaryWriter : public MemoryListener, public HoldingListener, public VerdictListener {
 public:
  explicit SummaryWriter(const Ledger* ledger) : ledger_(ledger) {}

  // Starts the summary. The `earlier` warnings are not written: a reader finds them in the events.
  void Begin(uint32_t cause, uint64_t ticks, std::span<const Warning> earlier);
  bool has_begun() const { return state_ != kWaiting; }

  // Sets the time and the stack of the changes that follow. Call it before each event is applied.
  void OnEvent(uint64_t ticks, StackId stack);

  void Add(Series series, const Holding& change) override;
  bool wants_passing_holders() const override { return has_begun(); }
  void OnLevel(Series series, int64_t bytes) override;
  void OnFailure(Series series, uint64_t size_bytes) override;
  void OnDependentChange(SlabClassifier::BlockId block, Series series, const Holding& change,
                         bool counts) override;
  void OnRevision(SlabClassifier::BlockId block, Series series, const Holding& correction) override;
  void OnNewRole(SlabClassifier::BlockId block, Series series, const Holding& held,
                 Role role) override;

  void Define(ScopeId scope, ScopeId parent);
  void EndInterval(const StepMarkers::Cut& cut) { List(cut); }
  void Pass(uint32_t event_field, std::string_view message);
  void PassIfNeeded(const trace::Event& event, std::string_view message);
  // Writes a Notice, unless there has been one with this code.
  void Warn(std::string_view code, std::string_view message);

  // Brings the tail in the buffers file up to date, and now and then writes final records.
  void Publish(ScratchStack& scratch);

  // Writes all the rest to the trace. Returns how many records the summary then has.
  uint64_t Close(ScratchStack& scratch);

 private:
  enum State : uint8_t { kWaiting, kOpen, kClosed };

  void List(SummaryEntry::What what, SlabClassifier::BlockId block = LatestEntries::kNoBlock,
            Series series = 0, bool counts = true);
  void Settle(size_t count);
  void Write(std::vector<Record>& records, ScratchStack& scratch);

  const Ledger* ledger_;
  State state_ = kWaiting;
  uint64_t ticks_ = 0;
  StackId stack_ = kNoStack;
  bool event_has_an_entry_ = false;
  // Set when OnDependentChange or OnRevision has handled a change that Add and OnLevel will repeat.
  bool next_change_is_listed_ = false;
  // How many calls of Add will repeat a move between roles that OnNewRole has handled.
  int adds_to_skip_ = 0;
  // By series, the level after the last entry. Nothing for a series that is not measured.
  std::vector<std::optional<int64_t>> levels_;
  // What the summary will start from. Both are used only before Begin().
  Holdings holdings_;
  std::vector<SummaryEntry::Scope> scopes_;

  SummaryFilter filter_;
  std::set<std::string, std::less<>> warned_;
  LatestEntries latest_;
  EntryPlayer<Reducer> settled_;
  EntryPlayer<TailWriter> tail_;
  // How many of the latest entries the tail has. Nothing if the tail must be rewritten.
  std::optional<size_t> published_;
  uint64_t written_records_ = 0;
  uint64_t written_at_ = 0;
};

}  // namespace truepeak::accounting

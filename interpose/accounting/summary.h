#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "interpose/accounting/summary_entry.h"
#include "interpose/runtime/scratch_stack.h"
#include "ledger/ledger.h"
#include "ledger/summary/summary_filter.h"

namespace truepeak::live {

// Makes the summary of this process. Until it begins, it only keeps what it would begin with.
//
// The latest changes wait in a list, where a block can still turn out to be a pool's slab; older
// ones go to the Reducer, and its records to the trace. All that is not in the trace yet is also in
// the tail of the buffers file: the Reducer's records as if it were closed, then each waiting
// change.
class Summary : public MemoryListener, public HoldingListener, public VerdictListener {
 public:
  explicit Summary(const Ledger* ledger) : ledger_(ledger) {}

  // A reader has the `earlier` warnings from the events before.
  void Begin(uint32_t cause, uint64_t ticks, std::span<const Warning> earlier);
  bool has_begun() const { return state_ != kWaiting; }

  // Call it before each event is applied.
  void OnEvent(uint64_t ticks, StackId stack);

  void Add(Series series, const Holding& change) override;
  void OnLevel(Series series, int64_t bytes) override;
  void OnFailure(Series series, uint64_t size_bytes) override;
  void OnDependentChange(SlabClassifier::BlockId block, Series series, const Holding& change,
                         bool counts) override;
  void OnRevision(SlabClassifier::BlockId block, Series series, const Holding& correction) override;

  void Define(ScopeId scope, ScopeId parent);
  void EndInterval(const StepMarkers::Cut& cut) { List(cut); }
  void Pass(uint32_t event_field, std::string_view message);
  void PassIfOfUse(const trace::Event& event, std::string_view message);
  // Only the first of each code is kept.
  void Warn(std::string_view code, std::string_view message);

  // Brings the tail up to date, and now and then the trace.
  void Publish(ScratchStack& scratch);

  // Writes all the rest to the trace. Returns how many records that then has.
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
  // The ledger tells of a change that depends on a verdict twice.
  bool next_change_is_listed_ = false;
  // After the last entry. Nothing for a series that is not measured.
  std::vector<std::optional<int64_t>> levels_;
  // These two are only for the wait.
  Holdings holdings_;
  std::vector<SummaryEntry::Scope> scopes_;

  SummaryFilter filter_;
  std::set<std::string, std::less<>> warned_;
  LatestEntries latest_;
  EntryPlayer<Reducer> settled_;
  EntryPlayer<TailWriter> tail_;
  // How many entries the tail has. Nothing if it must be rewritten.
  std::optional<size_t> published_;
  uint64_t written_records_ = 0;
  uint64_t written_at_ = 0;
};

}  // namespace truepeak::live

#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "interpose/accounting/journal.h"
#include "interpose/accounting/posted_event.h"
#include "interpose/accounting/summary.h"
#include "ledger/accounting/step_markers.h"
#include "ledger/ledger.h"

namespace truepeak::live {

struct SeriesFigures {
  Series series;
  Figures figures;
  Accuracy accuracy;
};

struct EndedStep {
  StepFacts facts;
  uint64_t duration_ns;
  IntervalId span;
};

// The process's own replay, with the figures of its last step and its measurements, and its
// summary. It lives in the arena.
class LiveLedger {
 public:
  explicit LiveLedger(bool forked);
  LiveLedger(const LiveLedger&) = delete;
  LiveLedger& operator=(const LiveLedger&) = delete;

  // Events must come in time order.
  void Apply(const PostedEvent& posted);

  // Some have not, so no figure of this provider's memory is exact from here on.
  void MarkApproximate(Provider provider) { is_in_doubt_[provider] = true; }

  // `cause` is a SummaryCause.
  void BeginSummary(uint32_t cause, uint64_t ticks);
  // Makes what has been applied safe from a kill.
  void PublishSummary(ScratchStack& scratch);
  Summary& summary() { return summary_; }

  const std::optional<EndedStep>& last_step() const { return last_step_; }

  // For the span of a step, or the id of a measurement. Series that are not measured are left out.
  std::optional<std::vector<SeriesFigures>> FiguresOf(IntervalId id) const;

 private:
  bool IsInDoubt(Series series) const;
  void SetSmallBlocks(int64_t bytes);
  void SwapLargeBlocks(const MessageView& blocks);
  void ApplyMarker(const PostedEvent& posted, const trace::Event& event);
  void EndInterval(uint64_t time_ns, StepMarkers::Cut cut);

  Journal journal_;
  Summary summary_;
  Ledger ledger_;
  StepMarkers markers_;
  int64_t small_blocks_bytes_ = 0;
  // The time since the last marker. These ids count down, and measurements' count up.
  IntervalId stretch_ = -1;
  uint64_t stretch_start_ns_ = 0;
  std::optional<EndedStep> last_step_;
  std::set<std::string> notice_codes_;
  bool is_in_doubt_[kProviderCount] = {};
};

}  // namespace truepeak::live

#pragma once

#include <cstdint>
#include <set>

#include "analysis/read/event_reader.h"
#include "ledger/device/device_ledger.h"

namespace truepeak {

// Reads ahead of a replay, to tell it which driver blocks will turn out to be slabs: see
// SlabClassifier. For a finished trace it reads to the end, and for a growing one a moment ahead.
class SlabLookahead : private VerdictListener {
 public:
  // `file` must outlive it.
  explicit SlabLookahead(const TraceFile& file);

  // Reads on, up to `until_ns`. False if it stopped earlier, after `most_events`.
  bool Advance(uint64_t until_ns, uint64_t most_events = UINT64_MAX);

  // Call it after the file has been updated.
  void Resume();

  // The time of the last event that it has read.
  uint64_t latest_ns() const { return reader_.latest_ns(); }

  // To be asked once for each block, in order.
  bool IsSlab(SlabClassifier::BlockId block);

  // An answer that it gave has turned out wrong, or may have.
  bool has_erred() const { return has_erred_ || late_events_.has_found_one(); }

  // For any replay of a whole file. The file is read for it only once, and only if it has a block.
  static SlabClassifier ClassifierFor(const TraceFile& file);

 private:
  void OnRevision(SlabClassifier::BlockId block, Series series, const Holding& correction) override;

  EventReader reader_;
  LateEventDetector late_events_;
  Levels levels_{{}};
  DeviceLedger ledger_;
  // Only the slabs that have not been asked about.
  std::set<SlabClassifier::BlockId> slabs_;
  SlabClassifier::BlockId answered_count_ = 0;
  bool has_erred_ = false;
};

}  // namespace truepeak

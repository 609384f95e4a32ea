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
  // `file` must outlive the lookahead.
  explicit SlabLookahead(const TraceFile& file);

  // Reads on, up to `until_ns`. False if it stopped earlier, after `most_events`.
  bool Advance(uint64_t until_ns, uint64_t most_events = UINT64_MAX);

  // Call it after the file has been updated.
  void Resume();

  uint64_t latest_ns() const { return reader_.latest_ns(); }

  // Call once for each block, in order of id.
  bool IsSlab(SlabClassifier::BlockId block);

  // Whether an earlier answer of IsSlab has turned out wrong, or may have.
  bool has_erred() const { return has_erred_ || late_events_.has_found_one(); }

  // A classifier for a replay of a whole file. The file is read ahead at the first driver block,
  // and the result is kept in `file.slabs` for all later replays.
  static SlabClassifier ClassifierFor(const TraceFile& file);

 private:
  void OnRevision(SlabClassifier::BlockId block, Series series, const Holding& correction) override;

  EventReader reader_;
  LateEventDetector late_events_;
  Levels levels_{{}};
  DeviceLedger ledger_;
  // The slabs that have been found, and that IsSlab has not been asked about yet.
  std::set<SlabClassifier::BlockId> slabs_;
  SlabClassifier::BlockId answered_count_ = 0;
  bool has_erred_ = false;
};

}  // namespace truepeak

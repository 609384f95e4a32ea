#pragma once

#include <cstdint>

#include "analysis/follow/growing_reader.h"
#include "ledger/device/device_ledger.h"

namespace truepeak {

// Reads a little ahead of a running process's replay, to tell it which blocks will back a pool.
class SlabLookahead : private VerdictListener {
 public:
  SlabLookahead(const TraceFile& file, uint64_t lag_ns);

  // Whether it has read all that there is for now.
  bool Advance(uint64_t deadline_ns);

  // It knows what was done up to this time. 0 until it has caught up once, so that a replay of old
  // events has all the hindsight that there is.
  uint64_t reached_ns() const { return reached_ns_; }

  // To be asked once for each block, in order.
  bool IsSlab(SlabClassifier::BlockId block);

  // An answer that it gave has turned out wrong, or may have.
  bool has_erred() const { return has_erred_ || reader_.was_out_of_order(); }

 private:
  void OnRevision(SlabClassifier::BlockId block, Series series, const Holding& correction) override;

  GrowingReader reader_;
  Levels levels_{{}};
  DeviceLedger replay_;
  uint64_t reached_ns_ = 0;
  // Only those that have not been asked for.
  std::set<SlabClassifier::BlockId> backers_;
  SlabClassifier::BlockId answered_count_ = 0;
  bool has_erred_ = false;
};

}  // namespace truepeak

#include "analysis/follow/slab_lookahead.h"

#include "analysis/follow/deadline.h"

namespace truepeak {

SlabLookahead::SlabLookahead(const TraceFile& file, uint64_t lag_ns)
    : reader_(file.path, file.process, lag_ns),
      replay_(levels_, SlabClassifier(), file.process.forked()) {
  levels_.TellVerdictsTo(*this);
}

bool SlabLookahead::Advance(uint64_t deadline_ns) {
  // A summary has no blocks.
  if (reached_ns_ >= GrowingReader::kAllSoFar) return true;
  if (!reader_.Poll(deadline_ns)) return false;
  Deadline deadline(deadline_ns);
  for (const Event* event = nullptr; (event = reader_.Peek()) != nullptr; reader_.Pop()) {
    if (deadline.HasPassed()) {
      if (reached_ns_ != 0) reached_ns_ = reader_.latest_ns();
      return false;
    }
    if (event->detail != nullptr) replay_.Apply(*event->detail, kNoStack);
  }
  reached_ns_ = reader_.horizon_ns();
  return true;
}

bool SlabLookahead::IsSlab(SlabClassifier::BlockId block) {
  answered_count_ = block + 1;
  return backers_.erase(block) != 0;
}

void SlabLookahead::OnRevision(SlabClassifier::BlockId block, Series /*series*/,
                               const Holding& /*correction*/) {
  if (block < answered_count_) {
    has_erred_ = true;
  } else {
    backers_.insert(block);
  }
}

}  // namespace truepeak

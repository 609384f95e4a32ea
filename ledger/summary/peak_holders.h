#pragma once

#include <cstdint>

#include "ledger/summary/summary_records.h"

namespace truepeak {

// Tracks which stacks hold a series now, and which held it at a marked moment, such as its peak.
// Mark() takes constant time: a holder saves its old value when it first changes after the mark.
class PeakHolders {
 public:
  void Add(const Holding& change) {
    Holder& holder = holders_[change.key()];
    if (holder.mark != mark_) holder = {holder.now, holder.now, mark_};
    holder.now = holder.now.Plus(change);
  }

  void Mark() { ++mark_; }

  SharedHolders Now() { return List(/*at_mark=*/false); }
  SharedHolders AtMark() { return List(/*at_mark=*/true); }

 private:
  struct Holder {
    Holding now;
    // Valid only if `mark` is the latest. Otherwise the holder is as it was at the latest mark.
    Holding at_mark;
    uint64_t mark = 0;
  };

  SharedHolders List(bool at_mark);

  HashMap<uint64_t, Holder> holders_;
  uint64_t mark_ = 0;
};

}  // namespace truepeak

#pragma once

#include "ledger/accounting/levels.h"
#include "ledger/platform.h"

namespace truepeak {

// For the events that bear on a series of the host and need no state. False for any other.
inline bool ApplyHostEvent(const trace::Event& event, Levels& levels) {
  if (event.kind_case() == trace::Event::kHeapFailure) {
    levels.Fail(kHostHeap, event.heap_failure().size_bytes());
    return true;
  }
  if (event.kind_case() != trace::Event::kSample) return false;
  if (const uint64_t bytes = event.sample().resident_bytes(); bytes != 0) {
    levels.Set(kHostResident, static_cast<int64_t>(bytes));
  }
  return true;
}

}  // namespace truepeak

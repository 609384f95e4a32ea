#pragma once

#include <atomic>
#include <cstdint>

#include "base/clock.h"
#include "base/sys.h"

namespace truepeak {

// Counts the threads that are inside some activity, so that another thread can wait for them.
// Forget() resets the count to 0, and the Leave() of a thread that entered earlier is then ignored.
class UseCount {
 public:
  using Ticket = uint32_t;

  Ticket Enter() { return word_++ >> 32; }
  void Leave(Ticket ticket) {
    uint64_t word = word_;
    while (word >> 32 == ticket && !word_.compare_exchange_weak(word, word - 1)) continue;
  }
  void Forget() {
    uint64_t word = word_;
    while (!word_.compare_exchange_weak(word, (word | UINT32_MAX) + 1)) continue;
  }

  bool any() const { return (word_ & UINT32_MAX) != 0; }

  // False on a timeout, which is needed since a signal handler may be waiting for its own thread.
  bool WaitForNone(uint64_t patience_ns = 1'000'000'000) const {
    for (const uint64_t start_ns = ClockNs(); any(); sys::Pause()) {
      if (ClockNs() - start_ns > patience_ns) return false;
    }
    return true;
  }

 private:
  // The number of calls of Forget() in the high half, and the count in the low half.
  std::atomic<uint64_t> word_ = 0;
};

}  // namespace truepeak

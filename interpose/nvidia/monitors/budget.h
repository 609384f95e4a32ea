#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace truepeak::monitors {

// Limits optional work to 0.5% of the elapsed time, plus an advance, however long each piece takes.
class Budget {
 public:
  // How many nanoseconds of work may be done before enough time has passed to pay for it. Less
  // urgent work gets a smaller advance, so that it leaves some budget for more urgent work.
  enum Advance : uint64_t { kSmall = 25'000'000, kLarge = 100'000'000, kUnlimited = 1ULL << 55 };

  bool Allows(Advance advance_ns) const { return paid_at_ns_ <= ClockNs() + advance_ns * kRatio; }

  // Charges the work that began at `start_ns`. For one thread at a time.
  void ChargeSince(uint64_t start_ns) {
    paid_at_ns_ = std::max(paid_at_ns_.load(), start_ns) + (ClockNs() - start_ns) * kRatio;
  }

 private:
  static constexpr uint64_t kRatio = 200;

  std::atomic<uint64_t> paid_at_ns_ = 0;
};

}  // namespace truepeak::monitors

#pragma once

#include <cstdint>

#include "base/clock.h"
#include "interpose/arch/cpu.h"

namespace truepeak {

inline constinit bool ticks_are_cycles = false;

// The cycle counter's low bits are finer than any hand-over between threads, and do not compress.
inline constexpr int kDroppedBits = 3;

// Uses the cycle counter only where the kernel does, since only then do all cores agree on it.
void ChooseClock();

// Ticks() at half the cost. Only safe if no other thread has passed this one an address lately.
inline uint64_t UnfencedTicks() { return arch::ReadCycleCounter() >> kDroppedBits; }

// The time that events are stamped with. A tick is between one and a few nanoseconds.
inline uint64_t Ticks() {
  if (!ticks_are_cycles) [[unlikely]] {
    return ClockNs();
  }
  // Without the fence the counter may be read before the load that hands this thread an address,
  // and the event would sort ahead of the other thread's.
  arch::FenceCycleCounter();
  return UnfencedTicks();
}

struct ClockPair {
  uint64_t ticks;
  uint64_t ns;
};

// The ticks and the monotonic nanoseconds of the same moment.
ClockPair ReadClocks();

}  // namespace truepeak

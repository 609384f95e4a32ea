#include "interpose/arch/clock.h"

#include "base/sys.h"
#include "interpose/runtime/settings.h"

namespace truepeak {

void ChooseClock() {
  char buffer[16];
  ticks_are_cycles =
      GetVariable("TRUEPEAK_CLOCK") != "monotonic" &&
      sys::ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource", buffer) ==
          "tsc\n";
}

ClockPair ReadClocks() {
  // A thread may be interrupted between readings, so keep the tightest of three tries.
  ClockPair best{};
  uint64_t best_gap = UINT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const uint64_t before = Ticks();
    const uint64_t ns = ClockNs();
    const uint64_t gap = Ticks() - before;
    if (gap >= best_gap) continue;
    best = {before + gap / 2, ns};
    best_gap = gap;
  }
  return ticks_are_cycles ? best : ClockPair{best.ns, best.ns};
}

}  // namespace truepeak

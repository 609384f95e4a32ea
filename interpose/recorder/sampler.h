#pragma once

#include <cstdint>

#include "interpose/arch/clock.h"
#include "interpose/recorder/streams.h"

// Samples, and steps that go by the clock, ride on the program's own events. So the recorder needs
// no thread.
namespace truepeak {

void StartSampler(ClockPair process_start);

// Records the start of a step if one is due, and then a Sample: both clocks, and RSS. False if the
// time for that has not come, or another thread has taken it. For the holder of `stream`.
bool SampleIfDue(Stream& stream);

}  // namespace truepeak

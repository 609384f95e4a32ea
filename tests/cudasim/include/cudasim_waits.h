// Work never waits on the simulated driver, so a synchronize that nobody asked for would not show.

#pragma once

#include <cstdint>

// How often a stream, an event or a context has been synchronized or queried.
extern "C" std::uint64_t cudasim_wait_count();

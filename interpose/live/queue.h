#pragma once

#include <cstdint>
#include <string_view>

#include "interpose/core/streams.h"

// Carries events from the hooks to the Accounts. A hook only fills a cell; whoever finds the cells
// full, or wants an answer, applies them all in time order.
namespace truepeak::live {

class Accounts;

// For the holder of a Lease on `stream`. It is safe in a signal handler.
void Post(uint32_t kind, std::string_view message, uint64_t ticks, Stream& stream);

// Calls `read` in the arena, once all that happened before this call has been applied. It is not
// called if the accounts have run out of memory.
void Consult(void (*read)(const Accounts&, void*), void* argument);

template <typename Read>
void Consult(Read read) {
  Consult(
      [](const Accounts& accounts, void* argument) { (*static_cast<Read*>(argument))(accounts); },
      &read);
}

// A forked child counts only what it does itself.
void RestartInChild();

}  // namespace truepeak::live

#pragma once

#include <cstdint>
#include <string_view>

#include "interpose/recorder/streams.h"
#include "ledger/model/stack_id.h"

// Carries events from the hooks to the LiveLedger. A hook only fills a cell; whoever finds the
// cells full, or wants an answer, applies them all in time order.
namespace truepeak::live {

class LiveLedger;

// For the holder of a EventWriter on `stream`. It is safe in a signal handler.
void Post(uint32_t kind, std::string_view message, uint64_t ticks, StackId stack, Stream& stream);

// Applies what has been posted, or leaves that to a thread that is already at it. A summary needs
// it after each event, since a kill takes the cells with it.
void CatchUp();

// `cause` is a SummaryCause. The first is for a process that has had no event yet.
void StartAsSummary(uint32_t cause, uint64_t start_ticks);
void BeginSummary(uint32_t cause);

// Writes the rest of it to the trace. Returns how many records it has.
uint64_t CloseSummary();

// Calls `read` in the arena, once all that happened before this call has been applied. It is not
// called if the accounts have run out of memory.
void Query(void (*read)(const LiveLedger&, void*), void* argument);

template <typename Read>
void Query(Read read) {
  Query(
      [](const LiveLedger& accounts, void* argument) { (*static_cast<Read*>(argument))(accounts); },
      &read);
}

// A forked child counts only what it does itself.
void RestartInChild();

}  // namespace truepeak::live

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "interpose/recorder/streams.h"
#include "ledger/model/stack_id.h"

// Carries events from the hooks to the LiveLedger. A hook only fills one of 2,048 cells, without a
// lock. The thread that finds the cells full, or wants an answer, locks the ledger and applies the
// events in time order, as far as the horizon: the stamp of the oldest release still under way.
//
//   ticks   thread A                                 thread B
//   10      cuMemFree(x) begins: marks its stream
//   20                                               cuMemAlloc returns x again: posts that
//   25                                               empties the cells: the horizon is 10, so the
//                                                    allocation waits in a backlog
//   30      posts the free, stamped 10, and unmarks
//
// The next thread to empty the cells applies the free and then the allocation. In the order of
// posting, the free would have ended B's new block.
namespace truepeak::accounting {

class LiveLedger;

// Queues an event. Only for the holder of an EventWriter on `stream`. Safe in a signal handler.
void Post(uint32_t kind, std::string_view message, uint64_t ticks, StackId stack, Stream& stream);

// Applies what has been posted, or leaves that to a thread that is already doing so. A summary
// trace needs this after each event, since a kill loses the cells.
void CatchUp();

// Both switch to summary mode, for a field::SummaryCause. Use StartAsSummary before the first
// event, and BeginSummary after it.
void StartAsSummary(uint32_t cause, uint64_t start_ticks);
void BeginSummary(uint32_t cause);

// Writes the rest of the summary to the trace. Returns how many records the summary has.
uint64_t CloseSummary();

// Calls `read` with the locked ledger, once all earlier events have been applied. `read` may use
// containers. It is not called if the ledger has run out of memory.
void Query(void (*read)(const LiveLedger&, void*), void* argument);

template <typename Read>
void Query(Read read) {
  Query([](const LiveLedger& ledger, void* argument) { (*static_cast<Read*>(argument))(ledger); },
        &read);
}

struct MappedLevels {
  int64_t pinned_bytes;
  int64_t shared_bytes;
};

// Calls `visit` for each range in host.mapped, with the live ledger locked. It waits for no event,
// so a hook may call it. Nothing if the ledger has run out of memory.
std::optional<MappedLevels> ForEachPrivateMapping(void (*visit)(uintptr_t start, uintptr_t end,
                                                                StackId stack, void* argument),
                                                  void* argument);

// Between two recordings of one process: forgets the ledger, and the events that are on their way.
void Restart();

// For a forked child, which counts only what it does itself: forgets the parent's ledger.
void RestartInChild();

}  // namespace truepeak::accounting

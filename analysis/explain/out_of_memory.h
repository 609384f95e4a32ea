#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "analysis/explain/attribution.h"
#include "analysis/explain/choice.h"
#include "analysis/replay/snapshots.h"

namespace truepeak {

// Where memory ran out, or may have.
struct OutOfMemory {
  const ProcessReport* process = nullptr;
  // Null if the process was killed instead.
  const FailedAllocation* request = nullptr;
  // The request was not the end of it.
  bool carried_on = false;
  // The step that it was in; null outside steps.
  const Step* step = nullptr;
  // Just after the request, or after the process's last event.
  FullSnapshot snapshot;

  // The line that made the request. Its label is empty if that is not known.
  Holder Asker(Attribution& attribution) const;

  // Whether enough was cached for the request, but in smaller pieces.
  bool IsFragmentation() const;
};

// The last request that failed, or the kill; with neither, the last request that needed a retry.
// Of several processes it takes one that died of it, and then the first: the others' failures may
// be only the aftermath. NotFound if there was none of these.
absl::StatusOr<OutOfMemory> FindOutOfMemory(const Report& report, const Choice& choice);

// A request that left a process without its memory.
struct FailedRequest {
  const ProcessReport* process = nullptr;
  const FailedAllocation* request = nullptr;
  bool carried_on = false;
};

// The one that FindOutOfMemory would choose if nothing had been killed. It needs no replay.
std::optional<FailedRequest> FindFailedRequest(const Report& report);

// Whether a process died of a request or of a kill, or a framework's pool refused a request.
bool RanOutOfMemory(const Report& report);

// What FindOutOfMemory finds in the whole job, but only if RanOutOfMemory.
std::optional<OutOfMemory> FindSevereOutOfMemory(const Report& report);

}  // namespace truepeak

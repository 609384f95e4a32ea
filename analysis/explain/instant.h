#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "analysis/explain/choice.h"
#include "analysis/replay/snapshots.h"

namespace truepeak {

// A moment that the user names by its time.
struct Instant {
  // With all its steps.
  std::shared_ptr<const ProcessReport> process;
  // Since the process's start.
  uint64_t elapsed_ns = 0;
  // Null outside steps, in the interval that `outside` names.
  const Step* step = nullptr;
  Outside outside = kStartup;
  Snapshot snapshot{};
};

// What was live `elapsed_ns` after its start, in the process and series that have the peak that
// `choice` names. Fails if the process had ended by then, or its trace had become a summary.
absl::StatusOr<Instant> FindInstant(const Report& report, const Choice& choice,
                                    uint64_t elapsed_ns);

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/advise/lifetimes.h"
#include "analysis/model/report.h"

namespace truepeak::advice {

// A part of a trace. It begins at a time, or at `last_event` if that comes first.
struct Excerpt {
  uint64_t start_ns = UINT64_MAX;
  uint64_t last_event = 0;
  // It begins only at the first step marker from `start_ns` on.
  bool waits_for_a_marker = false;
};

struct Collection {
  // One for each excerpt, with only `start`, `end` and `blocks` filled in.
  std::vector<Lifetimes> lifetimes;
  // The shapes of the latest batch.
  std::string last_batch;
  // The latest, if there was one.
  std::optional<trace::TrainingPlan> plan;
  // These three are for a device, and as they were after the last excerpt.
  int64_t used_bytes = 0;
  int64_t driver_bytes = 0;
  // What the process had from the driver, plus what was still free, at NVML's latest reading.
  std::optional<int64_t> room_bytes;
  // The process maps device memory piece by piece, as PyTorch's expandable segments do.
  bool maps_memory = false;
};

// Replays the process up to the end of the last excerpt. Besides the live blocks, it keeps only
// those of the excerpts.
Collection Collect(const ProcessReport& process, Series series, std::span<const Excerpt> excerpts,
                   Origins& origins);

}  // namespace truepeak::advice

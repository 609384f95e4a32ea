#pragma once

#include <cstdint>
#include <map>

#include "absl/status/status.h"
#include "proto/frame.h"
#include "proto/trace.pb.h"

// Limits that keep a small, damaged trace from costing its reader much, or from overflowing its
// sums. A real recording stays far below each. docs/trace-format.md lists them all.
namespace truepeak {

// The largest size of a block, a mapping or a level.
inline constexpr uint64_t kMaxMemoryBytes = uint64_t{1} << 50;

// Whether the chunk's sizes and names could be real.
bool IsWithinLimits(const trace::Chunk& chunk);

// How many figures the steps of a trace of this size may have: one for each series in each step.
constexpr uint64_t MostStepFigures(uint64_t trace_bytes) { return (1 << 25) + 64 * trace_bytes; }

// Limits the cost of scanning one trace. After the first error every call fails, so the scan stops.
class ScanLimits {
 public:
  // Call for each intact frame.
  absl::Status Admit(const FrameHeader& header);

  // Call for each damaged place, since the search for the next frame costs up to a frame's size.
  absl::Status AdmitDamage();

 private:
  absl::Status status_;
  uint64_t stored_bytes_ = 0;
  uint64_t expanded_bytes_ = 0;
  // Each stream's largest chunk, and their sum: a replay may hold them all at once.
  std::map<uint32_t, uint32_t> largest_bytes_;
  uint64_t held_bytes_ = 0;
  uint32_t damaged_places_ = 0;
};

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "analysis/model/report.h"
#include "analysis/replay/slabs.h"

namespace truepeak {

// One thing that a framework's pool did on a device.
struct PoolAction {
  enum Kind : uint8_t {
    kAllocate,
    kRequestFree,   // the program let go of the block
    kCompleteFree,  // the pool has the block back
    kAllocateSlab,
    kFreeSlab,
    kMapSlab,  // a slab of cuMemCreate, which may adjoin another
    kUnmapSlab,
    kRefuse,
  };

  Kind kind = kAllocate;
  Role role = Role::kUnknown;
  // For a free, the stack that had allocated the block.
  StackId stack = kNoStack;
  uint64_t time_ns = 0;
  uint64_t address = 0;
  int64_t size_bytes = 0;
  // Only for kRefuse: what the card had free at its latest sample, or 0.
  int64_t free_bytes = 0;
};

// The latest actions of the pools on one device, and the state that they led to.
struct PoolHistory {
  std::deque<PoolAction> actions;
  uint64_t omitted_actions = 0;
  std::vector<Slab> slabs;
};

// Replays a process's first `event_count` events, which must not be those of a summary. The result
// is by ordinal, and has at most `max_actions` for each device.
std::map<uint32_t, PoolHistory> ReplayPools(const ProcessReport& process, uint64_t event_count,
                                            size_t max_actions);

}  // namespace truepeak

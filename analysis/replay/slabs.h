#pragma once

#include <cstdint>
#include <vector>

#include "ledger/device/device_ledger.h"

namespace truepeak {

// A range of addresses that a framework's pool cuts into blocks.
struct Slab {
  struct Piece {
    enum Kind : uint8_t {
      kLive,
      kPending,   // the program has freed the block, but a stream still needs it
      kFree,      // a request can get it
      kForGraphs  // no request can get it, because a CUDA graph was captured with it
    };

    Kind kind = kFree;
    int64_t size_bytes = 0;
    // Only for kLive and kPending.
    StackId stack = kNoStack;
    Role role = Role::kUnknown;

    bool is_block() const { return kind == kLive || kind == kPending; }
  };

  uint64_t address = 0;
  int64_t size_bytes = 0;
  // In order of address. They cover the slab exactly: a block that spans two slabs is cut in two.
  std::vector<Piece> pieces;
};

// The slabs that a device has now, in order of address.
std::vector<Slab> SlabsOn(const DeviceLedger& devices, uint32_t ordinal);

}  // namespace truepeak

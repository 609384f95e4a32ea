#pragma once

#include "proto/trace.pb.h"

namespace truepeak {

// Undoes the compression of a chunk's addresses: each then has a delta of its own, and `kinds` has
// plain RecordKinds. False if the chunk refers to an address that it does not have.
bool RestoreAddresses(trace::Chunk& chunk);

}  // namespace truepeak

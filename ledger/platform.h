#pragma once

// The ledger is compiled twice, so that live figures and reports follow the same rules. The traced
// program must not be given libprotobuf or abseil, so the recorder's copy has stand-ins for them.

#ifdef TRUEPEAK_IN_RECORDER
#include <unordered_map>

#include "proto/views.h"
#else
#include "absl/container/flat_hash_map.h"
#include "proto/trace.pb.h"
#endif

namespace truepeak {

template <typename Key, typename Value>
#ifdef TRUEPEAK_IN_RECORDER
using HashMap = std::unordered_map<Key, Value>;
#else
using HashMap = absl::flat_hash_map<Key, Value>;
#endif

}  // namespace truepeak

// The blocks of a pool that has no hooks of its own, and reports them through truepeak.h.

#include <atomic>

#include "interpose/frameworks/pool_events.h"
#include "interpose/runtime/export.h"
#include "ledger/model/reported_pools.h"

namespace truepeak::pools {
namespace {

Pool ReportedPool(const void* pool) {
  return {reinterpret_cast<uintptr_t>(pool) | kReportedPoolBit, field::PoolPlace::kPlaceNotKnown};
}

}  // namespace

TRUEPEAK_EXPORT void truepeak_pool_alloc(const void* pool, const void* block, size_t size_bytes) {
  constexpr uint64_t kMostBytes = uint64_t{1} << arch::kAddressBits;
  static constinit std::atomic_flag warned;
  if (block == nullptr || size_bytes == 0) return;
  if (size_bytes < kMostBytes && size_bytes <= ~reinterpret_cast<uintptr_t>(block)) {
    ReportedPool(pool).RecordAllocation(block, size_bytes);
  } else if (!warned.test_and_set()) {
    RecordNotice("pool_mismatch", "truepeak_pool_alloc was given a block of ", size_bytes,
                 " bytes, which cannot exist. It is left out, so the figures for pools are "
                 "approximate");
  }
}

TRUEPEAK_EXPORT void truepeak_pool_free(const void* pool, const void* block) {
  if (block != nullptr) ReportedPool(pool).RecordFree(block);
}

}  // namespace truepeak::pools

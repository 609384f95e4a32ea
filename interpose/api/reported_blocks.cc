#include "interpose/api/reported_blocks.h"

#include <atomic>

#include "interpose/frameworks/pool_events.h"
#include "interpose/nvidia/driver/captures.h"
#include "interpose/nvidia/driver/driver.h"
#include "interpose/runtime/export.h"
#include "ledger/model/reported_pools.h"

namespace truepeak::pools {
namespace {

// Set in the ids of NewPoolId(), and in no address that a program can pass as an id.
constexpr uint64_t kOwnPoolBit = kReportedPoolBit >> 1;

Pool ReportedPool(const void* pool) {
  return {reinterpret_cast<uintptr_t>(pool) | kReportedPoolBit, field::PoolPlace::kPlaceNotKnown};
}

}  // namespace

void ReportAllocation(const void* pool, const void* block, size_t size_bytes) {
  constexpr uint64_t kMostBytes = uint64_t{1} << arch::kAddressBits;
  static constinit std::atomic_flag warned;
  if (block == nullptr || size_bytes == 0) return;
  if (size_bytes < kMostBytes && size_bytes <= ~reinterpret_cast<uintptr_t>(block)) {
    Pool reported = ReportedPool(pool);
    reported.capture = cuda::CaptureForBlockOfThisThread();
    reported.RecordAllocation(block, size_bytes);
  } else if (!warned.test_and_set()) {
    RecordNotice("pool_mismatch", "truepeak_pool_alloc was given a block of ", size_bytes,
                 " bytes, which cannot exist. It is left out, so the figures for pools are "
                 "approximate");
  }
}

void ReportFree(const void* pool, const void* block) {
  if (block != nullptr) ReportedPool(pool).RecordFree(block);
}

void ReportDeviceFailure(uint64_t size_bytes) {
  // No pool has this id. One that has blocks would be charged on the device of its latest.
  const Pool any = {kReportedPoolBit | kOwnPoolBit, field::PoolPlace::kOnDevice,
                    cuda::CurrentOrdinal().value_or(0)};
  any.RecordFailure(size_bytes);
}

const void* NewPoolId() {
  static constinit std::atomic<uint64_t> count = 0;
  return reinterpret_cast<const void*>(kOwnPoolBit | ++count);
}

TRUEPEAK_EXPORT void truepeak_pool_alloc(const void* pool, const void* block, size_t size_bytes) {
  ReportAllocation(pool, block, size_bytes);
}

TRUEPEAK_EXPORT void truepeak_pool_free(const void* pool, const void* block) {
  ReportFree(pool, block);
}

}  // namespace truepeak::pools

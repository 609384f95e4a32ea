#pragma once

#include <cstddef>
#include <cstdint>

// The blocks of a pool that tells of them itself: through truepeak.h, or through the callbacks of
// CuPy and RMM. Such a pool does not say where a block is, so the ledger places it by its address.
namespace truepeak::pools {

// An id for the functions below that no other pool has.
const void* NewPoolId();

void ReportAllocation(const void* pool, const void* block, size_t size_bytes);
void ReportFree(const void* pool, const void* block);

// A pool has refused a request for memory of the calling thread's current device.
void ReportDeviceFailure(uint64_t size_bytes);

}  // namespace truepeak::pools

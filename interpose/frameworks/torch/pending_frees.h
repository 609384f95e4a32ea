#pragma once

// After Tensor.record_stream, PyTorch reports a tensor's free at once, but its pool has the block
// back only when that stream has caught up. The allocator's trace tracker tells both moments.
//
// A tracker slows every allocation, and attaching one takes the allocator's locks. So it is
// attached only by the program's first call of record_stream, which holds no lock.
namespace truepeak::pools {

// Call it for each new block. The first call hooks record_stream.
void WatchRecordStream();

// Call it when PyTorch reports a block's free. If it returns true, the end of the wait is recorded
// later, as a second free.
bool IsFreePending(const void* block);

}  // namespace truepeak::pools

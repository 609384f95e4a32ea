// A first-fit pool on one block of device memory. All that truepeak needs of it is two calls.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "truepeak.h"

class DevicePool {
 public:
  struct Counts {
    size_t current = 0;
    size_t peak = 0;
  };

  DevicePool(CUdeviceptr slab, size_t size_bytes) : start_(slab), end_(slab + size_bytes) {}

  // 0 if there is no room.
  CUdeviceptr Allocate(size_t size_bytes) {
    size_bytes = (std::max<size_t>(size_bytes, 1) + kAlignment - 1) / kAlignment * kAlignment;
    const std::lock_guard lock(mutex_);
    CUdeviceptr block = start_;
    for (const auto& [taken, taken_bytes] : blocks_) {
      if (taken - block >= size_bytes) break;
      block = taken + taken_bytes;
    }
    if (end_ - block < size_bytes) return 0;
    blocks_[block] = size_bytes;
    counts_.current += size_bytes;
    counts_.peak = std::max(counts_.peak, counts_.current);
    truepeak_pool_alloc(this, reinterpret_cast<void*>(block), size_bytes);
    return block;
  }

  void Free(CUdeviceptr block) {
    const std::lock_guard lock(mutex_);
    truepeak_pool_free(this, reinterpret_cast<void*>(block));
    counts_.current -= blocks_.extract(block).mapped();
  }

  Counts counts() const {
    const std::lock_guard lock(mutex_);
    return counts_;
  }

 private:
  static constexpr size_t kAlignment = 256;

  const CUdeviceptr start_;
  const CUdeviceptr end_;
  mutable std::mutex mutex_;
  // From each block to its size.
  std::map<CUdeviceptr, size_t> blocks_;
  Counts counts_;
};

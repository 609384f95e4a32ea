#pragma once

#include <cstddef>
#include <cstdint>

// Serves what libc allocates on the recorder's behalf, some of it before the real allocator has
// been found. That is a few KiB in a process's life, so nothing is ever reused.
namespace truepeak::internal_heap {

inline constexpr size_t kSizeBytes = 256 * 1024;
alignas(16) inline constinit char memory[kSizeBytes] = {};

inline bool Owns(const void* block) {
  return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(memory) < kSizeBytes;
}

// Returns zeroed memory, or null when this heap is used up.
void* Allocate(size_t size_bytes);

size_t SizeOf(const void* block);

}  // namespace truepeak::internal_heap

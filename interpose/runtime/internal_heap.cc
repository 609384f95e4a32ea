#include "interpose/runtime/internal_heap.h"

#include <atomic>
#include <cstring>

namespace truepeak::internal_heap {
namespace {

constexpr size_t kHeaderBytes = 16;
constinit std::atomic<size_t> used_bytes = 0;

}  // namespace

void* Allocate(size_t size_bytes) {
  if (size_bytes > kSizeBytes / 4) return nullptr;
  const size_t total = kHeaderBytes + (size_bytes / 16 + 1) * 16;
  const size_t start = used_bytes.fetch_add(total);
  if (start + total > kSizeBytes) return nullptr;
  std::memcpy(memory + start, &size_bytes, sizeof size_bytes);
  return memory + start + kHeaderBytes;
}

size_t SizeOf(const void* block) {
  size_t size_bytes = 0;
  std::memcpy(&size_bytes, static_cast<const char*>(block) - kHeaderBytes, sizeof size_bytes);
  return size_bytes;
}

}  // namespace truepeak::internal_heap

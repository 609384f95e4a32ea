// Replaces the plain operators new and delete, which the runtime's other unaligned forms then call.
// Each block has a 32-byte header, so one that bypassed either operator would crash the other.

#include <cstdlib>
#include <new>

#include "support.h"

namespace {

constexpr size_t kHeaderBytes = 32;

}  // namespace

void* operator new(size_t size_bytes) {
  char* start = static_cast<char*>(std::malloc(size_bytes + kHeaderBytes));
  REQUIRE(start != nullptr);
  return start + kHeaderBytes;
}

void operator delete(void* block) noexcept {
  if (block != nullptr) std::free(static_cast<char*>(block) - kHeaderBytes);
}

void operator delete(void* block, size_t) noexcept { operator delete(block); }

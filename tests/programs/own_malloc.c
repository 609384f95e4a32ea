// An allocator inside the executable, as a statically linked jemalloc is. It never reuses a block.

#include <stdlib.h>
#include <string.h>

#include "support.h"

enum { kHeaderBytes = 16, kHeapBytes = 1 << 24 };

void* malloc(size_t size) {
  static _Alignas(kHeaderBytes) char heap[kHeapBytes];
  static size_t used_bytes;
  char* header = heap + used_bytes;
  used_bytes += (size / kHeaderBytes + 2) * kHeaderBytes;
  REQUIRE(used_bytes <= kHeapBytes);
  memcpy(header, &size, sizeof size);
  return header + kHeaderBytes;
}

void free(void* block) { (void)block; }

void* calloc(size_t count, size_t size) { return malloc(count * size); }

void* realloc(void* block, size_t size) {
  void* moved = malloc(size);
  if (block == NULL) return moved;
  size_t old_size = 0;
  memcpy(&old_size, (char*)block - kHeaderBytes, sizeof old_size);
  return memcpy(moved, block, old_size < size ? old_size : size);
}

#pragma once

#include <cstddef>
#include <cstdint>

#include "base/pool_symbols.h"
#include "interpose/loader/symbols.h"

// The BFC allocator of TensorFlow and JAX. Its calls reach us by symbol where a library exports
// them, and otherwise through a patched vtable.
namespace truepeak::pools {

// Room for std::optional<tsl::AllocatorStats>. Its first two fields have never moved.
struct BfcStatistics {
  int64_t allocation_count;
  int64_t bytes_in_use;
  int64_t rest[126];
};

// The real methods of one BFC allocator class. `statistics` and `memory_type` may be null.
struct BfcMethods {
  void* (*allocate)(void* self, size_t alignment, size_t size_bytes, const void* attributes);
  void (*free)(void* self, void* block);
  size_t (*size)(const void* self, const void* block);
  BfcStatistics (*statistics)(void* self);
  int (*memory_type)(const void* self);

  // `find` gives a symbol's address, or null.
  static BfcMethods From(auto find) {
    return {reinterpret_cast<decltype(allocate)>(find(TRUEPEAK_BFC_ALLOCATE)),
            reinterpret_cast<decltype(free)>(find(TRUEPEAK_BFC_FREE)),
            reinterpret_cast<decltype(size)>(find(TRUEPEAK_BFC_SIZE)),
            reinterpret_cast<decltype(statistics)>(find(TRUEPEAK_BFC_STATISTICS)),
            reinterpret_cast<decltype(memory_type)>(find(TRUEPEAK_BFC_MEMORY_TYPE))};
  }
};

// Notes the real methods of objects with this vtable. False if there is no room for another class.
bool RegisterBfcClass(const void* vtable, const BfcMethods& methods);

// The hooks of AllocateRaw and DeallocateRaw, which a patched vtable points to.
void* BfcAllocate(void* self, size_t alignment, size_t size_bytes, const void* attributes);
void BfcFree(void* self, void* block);

// Whether this thread is inside a BFC allocation.
bool IsInsideBfc();

// Whether the loader has already put our exports into the BFC vtable of the file that has `code`.
bool BfcIsBoundToUs(const Segment& code);

// Makes the BFC allocators of the file that has `code` call our hooks, if they do not already.
// Slots move between releases, so each is found by name in the file's symbol table, and is replaced
// only if it holds the very function of that name. False if nothing was recognised or changed.
bool HookBfcVtables(const Segment& code);

}  // namespace truepeak::pools

#pragma once

#include <cerrno>
#include <cstddef>
#include <utility>

#include "interpose/accounting/heap.h"
#include "interpose/loader/symbols.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/stacks/stacks.h"

namespace truepeak {

// The allocator that the program would have had without us.
struct Allocator {
  void* (*malloc)(size_t);
  void* (*calloc)(size_t, size_t);
  void* (*realloc)(void*, size_t);
  void (*free)(void*);
  void* (*memalign)(size_t, size_t);
  void* (*aligned_alloc)(size_t, size_t);
  int (*posix_memalign)(void**, size_t, size_t);
  void* (*valloc)(size_t);
  void* (*pvalloc)(size_t);
  size_t (*usable_size)(void*);

  // The code of a replacement allocator such as jemalloc, whose own calls of malloc and mmap are
  // not the program's. Empty for glibc's allocator, which calls no hook.
  AddressRange replacement_code;
  // All of the functions are glibc's.
  bool is_glibcs;
  bool resolved;
};

inline constinit Allocator real_allocator = {};

void ResolveAllocator();

// Do not call it under an InternalScope: ResolveAllocator may have opened that, and would recurse.
inline const Allocator& RealAllocator() {
  if (!real_allocator.resolved) [[unlikely]] {
    ResolveAllocator();
  }
  return real_allocator;
}

// While an AllocatorScope lives, the thread's mappings are an allocator's, and not the program's.
class AllocatorScope {
 public:
  AllocatorScope() : was_inside_(std::exchange(thread_state.in_allocator, true)) {}
  AllocatorScope(const AllocatorScope&) = delete;
  AllocatorScope& operator=(const AllocatorScope&) = delete;
  ~AllocatorScope() { thread_state.in_allocator = was_inside_; }

 private:
  bool was_inside_;
};

// glibc keeps a block's size in the word before it.
inline accounting::heap::Block MeasureGlibcs(void* block) {
  constexpr size_t kFlagBits = 7;
  return {reinterpret_cast<uintptr_t>(block),
          (static_cast<const size_t*>(block)[-1] & ~kFlagBits) - sizeof(size_t)};
}

// The address and the usable size of a block that is still allocated.
inline accounting::heap::Block Measure(void* block) {
  if (real_allocator.is_glibcs) [[likely]] {
    return MeasureGlibcs(block);
  }
  return {reinterpret_cast<uintptr_t>(block), real_allocator.usable_size(block)};
}

// In an UnrecordedScope, adds `block` to the heap's estimate with a size of 0. Its free will be
// counted, so skipping the allocation would make the estimate drift downwards.
void CountIfUnrecorded(accounting::heap::Block block);

// Records any new block. Allocated() has a faster way for one that is unlisted and wants no stack.
StackId RecordNewBlock(accounting::heap::Block block, size_t size_bytes);

// The same for a block of the malloc family's, whose place a census of RAM needs to know too.
void RecordNewBlockOfMalloc(accounting::heap::Block block, size_t size_bytes);

// A realloc takes its stack before the call, when the block's address is not yet known. If the new
// block is drawn as a sample, this records it as freed, and as allocated again with a stack.
void SampleReallocated(void* block, size_t size_bytes);

// For a listed block of malloc's from before a late start, just before it is freed. Like any listed
// block, it stands for unlisted ones.
void RecordEarlierFree(accounting::heap::Block block);

inline bool IsEarlier(accounting::CountedBlock ended) {
  return ended.stack == kBeforeRecording && recorder::state.started_late;
}

void RecordHeapFailure(size_t size_bytes);
void AddHeapFailure(EventWriter& writer, size_t size_bytes);

// For a block that is not listed, and needs a stamp of its own.
void RecordUnlistedBlock(accounting::heap::Block block, size_t size_bytes);

// Whether a block's allocation can be a ShortRecord, or with no size its free.
inline bool IsShort(accounting::heap::Block block, size_t size_bytes = 0) {
  return !block.is_listed() && ShortRecord::CanHold(block.address, size_bytes);
}

// Records the block that the allocator has just returned to `caller`, or the failure if it is null.
[[gnu::always_inline]] inline void* Allocated(void* block, size_t size_bytes, const void* caller) {
  if (block != nullptr && !real_allocator.replacement_code.Contains(caller)) [[likely]] {
    const accounting::heap::Block measured = Measure(block);
    if (!IsShort(measured, size_bytes) || stacks::MayWantHostBlock(size_bytes)) [[unlikely]] {
      RecordNewBlockOfMalloc(measured, size_bytes);
    } else if (!EventWriter::AddInTurn(ShortRecord::Allocate(measured.address, size_bytes),
                                       static_cast<int32_t>(measured.usable_bytes))) [[unlikely]] {
      RecordUnlistedBlock(measured, size_bytes);
    }
  } else if (block == nullptr && errno == ENOMEM &&
             !real_allocator.replacement_code.Contains(caller)) {
    RecordHeapFailure(size_bytes);
  }
  return block;
}

// False if the free needs a stamp of its own.
[[gnu::always_inline]] inline bool RecordFreeInTurn(accounting::heap::Block block) {
  return IsShort(block) && EventWriter::AddInTurn(ShortRecord::Free(block.address),
                                                  -static_cast<int32_t>(block.usable_bytes));
}

// Call before the real free: once the block is released, another thread may be handed its address.
// Returns whether the block IsEarlier().
bool RecordFree(accounting::heap::Block block);

// The rest of Free(), which is apart so that Free() needs no frame.
void RecordAndFree(void* block);

[[gnu::always_inline]] inline void Free(void* block) {
  if (real_allocator.is_glibcs && RecordFreeInTurn(MeasureGlibcs(block))) [[likely]] {
    return real_allocator.free(block);
  }
  RecordAndFree(block);
}

// Whether the program's malloc is ours. It is not if the executable defines its own.
bool ProgramUsesOurMalloc();

}  // namespace truepeak

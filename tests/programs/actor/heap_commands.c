#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "actor/script.h"

// Allocators other than glibc's align their smallest blocks to no more than this.
enum { kMallocAlignment = 8, kChurnBytes = 64 };

static void Keep(char** slot, void* block, size_t alignment) {
  if (!Outcome(block != NULL)) return;
  REQUIRE((uintptr_t)block % alignment == 0);
  *slot = block;
}

static void Malloc(Script* script) {
  char** slot = Slot(script);
  Keep(slot, malloc(Number(script)), kMallocAlignment);
}

static void Calloc(Script* script) {
  char** slot = Slot(script);
  const size_t count = Number(script);
  Keep(slot, calloc(count, Number(script)), kMallocAlignment);
}

static void Realloc(Script* script) {
  char** slot = Slot(script);
  const size_t size_bytes = Number(script);
  void* block = realloc(*slot, size_bytes);
  if (size_bytes == 0) {
    *slot = block;
  } else {
    Keep(slot, block, kMallocAlignment);
  }
}

static void ReallocArray(Script* script) {
  char** slot = Slot(script);
  const size_t count = Number(script);
  Keep(slot, reallocarray(*slot, count, Number(script)), kMallocAlignment);
}

static void AllocateAligned(Script* script, void* (*allocate)(size_t, size_t)) {
  char** slot = Slot(script);
  const size_t alignment = Number(script);
  Keep(slot, allocate(alignment, Number(script)), alignment);
}

static void* PosixMemalignOrNull(size_t alignment, size_t size_bytes) {
  // A failure leaves this as it is, and a recorder must not take it for a block.
  void* block = &block;
  return posix_memalign(&block, alignment, size_bytes) == 0 ? block : NULL;
}

static void Memalign(Script* script) { AllocateAligned(script, memalign); }
static void AlignedAlloc(Script* script) { AllocateAligned(script, aligned_alloc); }
static void PosixMemalign(Script* script) { AllocateAligned(script, PosixMemalignOrNull); }

static void Valloc(Script* script) {
  char** slot = Slot(script);
  Keep(slot, valloc(Number(script)), getpagesize());
}

static void Pvalloc(Script* script) {
  char** slot = Slot(script);
  Keep(slot, pvalloc(Number(script)), getpagesize());
}

static void Strdup(Script* script) {
  char** slot = Slot(script);
  Keep(slot, strdup(Word(script)), 1);
}

static void Strndup(Script* script) {
  char** slot = Slot(script);
  const char* word = Word(script);
  Keep(slot, strndup(word, Number(script)), 1);
}

static void Free(Script* script) {
  char** slot = Slot(script);
  free(*slot);
  Outcome(true);
  *slot = NULL;
}

static void Churn(Script* script) {
  for (size_t left = Number(script); left > 0; --left) free(malloc(kChurnBytes));
}

// How well other events compress depends on their times, and so on the machine. Each of these
// blocks has 25 random bits, which no trace can hold in under 3 bytes.
static void Scatter(Script* script) {
  static _Thread_local void* held[1 << 10];
  static _Thread_local unsigned short seed[3];
  for (size_t left = Number(script); left > 0; --left) {
    void** block = &held[nrand48(seed) >> 21];
    free(*block);
    *block = malloc(1 + (nrand48(seed) >> 16));
  }
}

static void UsableSize(Script* script) { Say("%zu", malloc_usable_size(*Slot(script))); }

const Command kHeapCommands[] = {
    {"malloc", Malloc},                 // SLOT BYTES
    {"free", Free},                     // SLOT
    {"realloc", Realloc},               // SLOT BYTES
    {"calloc", Calloc},                 // SLOT COUNT BYTES
    {"reallocarray", ReallocArray},     // SLOT COUNT BYTES
    {"memalign", Memalign},             // SLOT ALIGNMENT BYTES
    {"aligned_alloc", AlignedAlloc},    // SLOT ALIGNMENT BYTES
    {"posix_memalign", PosixMemalign},  // SLOT ALIGNMENT BYTES
    {"valloc", Valloc},                 // SLOT BYTES
    {"pvalloc", Pvalloc},               // SLOT BYTES
    {"strdup", Strdup},                 // SLOT WORD
    {"strndup", Strndup},               // SLOT WORD BYTES
    {"churn", Churn},                   // COUNT: so many 64-byte blocks, one at a time.
    {"scatter", Scatter},               // COUNT: so many blocks of random sizes and lifetimes.
    {"usable_size", UsableSize},        // SLOT: prints it.
    {NULL, NULL},
};

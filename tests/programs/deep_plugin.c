// A plugin for deep_host.c, and with AS_DEPENDENCY the library that it needs.

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>

static void* volatile kept;

__attribute__((constructor)) static void KeepABlock(void) { kept = malloc(7 << 20); }

void Churn(size_t size_bytes);

#ifdef AS_DEPENDENCY

void Churn(size_t size_bytes) { free(calloc(size_bytes, 1)); }

#else

void* Take(size_t size_bytes) { return malloc(size_bytes); }

void Release(void* block) { free(block); }

void ChurnInDependency(size_t size_bytes) { Churn(size_bytes); }

static void* (*volatile resize)(void*, size_t) = realloc;

void ChurnThroughPointer(size_t size_bytes) { free(resize(aligned_alloc(64, 64), size_bytes)); }

void MapAndUnmap(size_t size_bytes) {
  munmap(mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size_bytes);
}

size_t UsableSize(size_t size_bytes) { return malloc_usable_size(malloc(size_bytes)); }

// The host has one too.
const char* Name(void) { return "plugin"; }

const char* CallName(void) { return Name(); }

#endif

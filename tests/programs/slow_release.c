// A preloaded library whose munmap and mremap are slow to return. Meanwhile the address that they
// gave up is mapped again and much else happens, as it might on other threads.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support.h"

static void KeepBusy(void* given_up) {
  enum { kFlags = MAP_PRIVATE | MAP_ANONYMOUS, kCalls = 10000 };
  REQUIRE(mmap(given_up, 1, PROT_READ, kFlags | MAP_FIXED, -1, 0) == given_up);
  for (int i = 0; i < kCalls; ++i) REQUIRE(mprotect(given_up, 1, PROT_READ) == 0);
}

int munmap(void* address, size_t size) {
  if (syscall(SYS_munmap, address, size) != 0) return -1;
  KeepBusy(address);
  return 0;
}

// It always moves.
void* mremap(void* address, size_t old_size, size_t new_size, int flags, ...) {
  const long place = syscall(SYS_mmap, 0, new_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
  REQUIRE(syscall(SYS_mremap, address, old_size, new_size, flags | MREMAP_FIXED, place) == place);
  KeepBusy(address);
  return (void*)place;  // NOLINT(performance-no-int-to-ptr)
}

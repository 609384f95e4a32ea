#pragma once

#include <sys/mman.h>

#include <cstddef>

#include "base/sys.h"

// A child can be made without running pthread_atfork's handlers (_Fork, clone), so the kernel's
// help is needed to keep it out of its parent's buffers.
namespace truepeak {

inline constinit bool children_start_afresh = false;

// Has the kernel zero these pages in every child. Needs Linux 4.14.
inline void ZeroInChildren(void* pages, size_t size) {
  children_start_afresh = sys::Call(SYS_madvise, pages, size, MADV_WIPEONFORK) == 0;
}

// Leaves a mapping out of children, where it is certain that they will not use it.
inline void KeepFromChildren(void* pages, size_t size) {
  if (children_start_afresh) sys::Call(SYS_madvise, pages, size, MADV_DONTFORK);
}

}  // namespace truepeak

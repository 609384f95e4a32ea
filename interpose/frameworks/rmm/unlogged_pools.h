#pragma once

#include <cstdint>
#include <span>

// A pool that C++ or Cython code has made for itself has no log for pool_log.cc to read. It shows
// when it takes a slab: RMM's code for pools is then on the stack, and its code for logs is not.
namespace truepeak::pools::rmm {

// Reads where those functions are in librmm.so. Call it once.
void PrepareToFindUnloggedPools();

// False before that call, and for the releases of RMM that keep their pools in headers.
bool CanFindUnloggedPools();

// `callers` are the return addresses of a call that has allocated from the driver.
bool IsUnloggedPool(std::span<const uintptr_t> callers);

}  // namespace truepeak::pools::rmm

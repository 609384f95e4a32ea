#pragma once

#include <string_view>

// Detects which of the program's libraries pool device memory, and whether their pools are hooked.
namespace truepeak::pools {

// Hooks the BFC allocator of `caller`'s library, if the library has one that it does not export.
// Call it when `caller` has just got a CUDA context, which is before it can allocate device memory.
void ExamineDriverClient(const void* caller);

// Whether a driver call from `caller` is a pool's own.
bool IsCallFromPool(const void* caller);

// Whether a driver call from `caller` is TensorFlow's or JAX's.
bool IsCallFromXla(const void* caller);

// Whether the calling thread is making a pool, so that the driver's blocks are slabs even if the
// pool never uses them.
bool IsBuildingPool();

// Call it after a device allocation, on the same thread. Warns once if a library whose pool cannot
// be seen made that allocation. It looks up no symbol, so the caller may hold a framework's locks.
void NoteUnrecognisedPools();

void NoteUnseenPool(std::string_view owner);

}  // namespace truepeak::pools

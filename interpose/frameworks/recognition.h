#pragma once

#include <string_view>

// Which of the program's libraries pool device memory, and whether we can see inside.
namespace truepeak::pools {

// Call it when `caller` has just got a CUDA context, and so has no device pool yet. If its library
// has a BFC allocator that it does not export, this hooks that allocator.
void ExamineDriverClient(const void* caller);

// Whether a driver call from `caller` is a pool's own.
bool IsCallFromPool(const void* caller);

// Whether a driver call from `caller` is TensorFlow's or JAX's.
bool IsCallFromXla(const void* caller);

// Warns once if a library is loaded whose pool cannot be seen. Call it after a device allocation.
void NoteUnrecognisedPools();

void NoteUnseenPool(std::string_view owner);

}  // namespace truepeak::pools

#pragma once

#include <string_view>

namespace truepeak::stacks {

// The name of the op that TensorFlow is allocating for on this thread; or else the thread's present
// operation. Call it only from a hook of TensorFlow's allocators, and outside their locks.
std::string_view CurrentOperation();

}  // namespace truepeak::stacks

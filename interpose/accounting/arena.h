#pragma once

// The ledger is written with the standard containers, which must take nothing from the program's
// heap and cannot throw here. The linker sends their calls to this arena: see CMakeLists.txt.
namespace truepeak::accounting::arena {

// Calls `work`. Containers may be used only inside it, and by one thread at a time. Returns false
// if `work` was abandoned for lack of memory, which leaves the containers that it changed unusable.
bool Run(void (*work)(void*), void* argument);

template <typename Work>
bool Run(Work work) {
  return Run([](void* argument) { (*static_cast<Work*>(argument))(); }, &work);
}

// For a forked child: forgets the parent's memory.
void Reset();

}  // namespace truepeak::accounting::arena

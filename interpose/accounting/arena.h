#pragma once

// The ledger is written with the standard containers, which must take nothing from the program's
// heap and cannot throw here. The linker sends their calls to this arena: see CMakeLists.txt.
namespace truepeak::live::arena {

// Calls `work`, the only place where containers may be used, for one thread at a time. False if it
// was abandoned for lack of memory; what it was changing is then in no state to be used.
bool Run(void (*work)(void*), void* argument);

template <typename Work>
bool Run(Work work) {
  return Run([](void* argument) { (*static_cast<Work*>(argument))(); }, &work);
}

// For a new process: forgets the parent's memory.
void Reset();

}  // namespace truepeak::live::arena

#include "interpose/stacks/stack_memory.h"

#include "base/sys.h"

namespace truepeak::stacks {

bool StackMemory::Extend(uintptr_t address) {
  constexpr uintptr_t kMaxFrameBytes = 8 << 20;
  if (address - known_.end > kMaxFrameBytes) return false;
  // A signal handler on another stack must not find `remembered_` half written.
  const sys::SignalBlock no_signals;
  while (known_.end <= address) {
    if (!sys::IsReadable(known_.end)) return false;
    known_.end += arch::kPageBytes;
  }
  remembered_ = known_;
  return true;
}

}  // namespace truepeak::stacks

#include "interpose/stacks/stack_memory.h"

#include "base/sys.h"

namespace truepeak::stacks {
namespace {

// The kernel reads the mask before it rejects the operation, so the error tells.
bool IsReadable(uintptr_t address) {
  return sys::Call(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t)) == -EINVAL;
}

}  // namespace

bool StackMemory::Extend(uintptr_t address) {
  constexpr uintptr_t kMaxFrameBytes = 8 << 20;
  if (address - known_.end > kMaxFrameBytes) return false;
  // A handler on another stack must not find half of a range.
  const sys::SignalBlock no_signals;
  while (known_.end <= address) {
    if (!IsReadable(known_.end)) return false;
    known_.end += arch::kPageBytes;
  }
  remembered_ = known_;
  return true;
}

}  // namespace truepeak::stacks

#pragma once

#include <cstdint>

#include "interpose/arch/cpu.h"

namespace truepeak::stacks {

// Reads the calling thread's stack without ever faulting, whatever a wrong unwind table says.
class StackMemory {
 public:
  explicit StackMemory(uintptr_t stack_pointer) : lowest_(stack_pointer), known_(remembered_) {
    if (stack_pointer - known_.start >= known_.end - known_.start) {
      known_.start = stack_pointer & ~(arch::kPageBytes - 1);
      known_.end = known_.start + arch::kPageBytes;
    }
  }

  // 0 for an address that is not in the stack.
  uintptr_t Read(uintptr_t address) {
    if (address < lowest_ || address % sizeof address != 0) return 0;
    if (address >= known_.end && !Extend(address)) [[unlikely]] {
      return 0;
    }
    return *reinterpret_cast<const uintptr_t*>(address);
  }

  // Read(), but only within the pages that earlier reads have found readable.
  uintptr_t ReadKnown(uintptr_t address) const {
    return address - lowest_ < known_.end - lowest_ ? *reinterpret_cast<const uintptr_t*>(address)
                                                    : 0;
  }

 private:
  // Pages that have been found readable.
  struct Range {
    uintptr_t start;
    uintptr_t end;
  };

  bool Extend(uintptr_t address);

  static inline constinit thread_local Range remembered_
      __attribute__((tls_model("initial-exec"))) = {};

  uintptr_t lowest_;
  Range known_;
};

}  // namespace truepeak::stacks

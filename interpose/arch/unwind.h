#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>

// How to get from a stack frame to its caller's. A frame's address (DWARF's CFA) is the caller's
// stack pointer, just above the return address. The frame pointer is rbp.
namespace truepeak::arch {

struct UnwindRule {
  enum Kind : uint8_t {
    kUnknown,
    kOutermost,
    // The frame that a signal handler returns to.
    kSignal,
    // The frame's address is the stack pointer, or the frame pointer, plus `offset`.
    kFromStackPointer,
    kFromFramePointer,
    // The frame's address is stored `offset` bytes below the frame pointer. The frame pointer
    // itself points at the caller's saved frame pointer.
    kThroughFramePointer,
  };

  Kind kind = kUnknown;
  uint64_t offset = 0;
  // How far below the frame's address the caller's frame pointer is saved; 0 if it is not.
  uint64_t frame_pointer_offset = 0;
  // Where the function starts.
  uintptr_t function = 0;
};

// Decodes a row that unw_reg_states_iterate has listed. kUnknown for a row that is not understood.
UnwindRule RuleFromRow(const void* bytes, size_t size_bytes);

inline void SetInstructionPointer(ucontext_t& context, uintptr_t address) {
  context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(address);
}

// The position of a walk up the stack. `read(address)` gives the stack's word there, or 0.
struct FrameCursor {
  static constexpr uintptr_t kWordBytes = sizeof(uintptr_t);

  // Starts in the caller of the function that has this frame pointer.
  FrameCursor(uintptr_t frame_pointer, auto read)
      : return_address(read(frame_pointer + kWordBytes)),
        stack_pointer(frame_pointer + 2 * kWordBytes),
        frame_pointer_at(frame_pointer) {}

  // Moves to the caller's frame. False if there is none.
  bool Step(const UnwindRule& rule, auto read) {
    uintptr_t frame = 0;
    if (rule.kind == UnwindRule::kFromStackPointer) {
      frame = stack_pointer + rule.offset;
    } else if (rule.kind == UnwindRule::kFromFramePointer) {
      frame = read(frame_pointer_at) + rule.offset;
    } else if (rule.kind == UnwindRule::kThroughFramePointer) {
      frame_pointer_at = read(frame_pointer_at);
      frame = read(frame_pointer_at - rule.offset);
    }
    if (frame <= stack_pointer) return false;
    if (rule.frame_pointer_offset != 0) frame_pointer_at = frame - rule.frame_pointer_offset;
    return_address = read(frame - kWordBytes);
    stack_pointer = frame;
    return return_address != 0;
  }

  uintptr_t return_address;
  uintptr_t stack_pointer;
  // The address of the saved frame pointer. It is read only if a rule needs it, which few do.
  uintptr_t frame_pointer_at;
};

}  // namespace truepeak::arch

#pragma once

#include <link.h>

#include <cstdint>

// libunwind reads the unwind tables, and says how to get from a frame to its caller's. It is asked
// once for each return address, and never touches the program's stack.
namespace truepeak::stacks {

// The frame address is the caller's stack pointer, just above the return address.
struct UnwindRule {
  enum Kind : uint8_t {
    kUnknown,
    kOutermost,
    // The frame that a signal handler returns to.
    kSignal,
    // The frame address is rsp + offset, rbp + offset, or stored at rbp - offset.
    kFromRsp,
    kFromRbp,
    kThroughRbp,
  };

  Kind kind = kUnknown;
  uint64_t offset = 0;
  // How far below the frame address the caller's rbp is. 0 if the register still has it; but with
  // kThroughRbp it is where rbp points.
  uint64_t rbp_offset = 0;
  uintptr_t function = 0;
};

// Call it once, at load. A failure becomes a warning.
void LoadLibunwind();

bool HasLibunwind();

// `object` holds the address.
UnwindRule RuleAt(uintptr_t return_address, const dl_phdr_info& object);

}  // namespace truepeak::stacks

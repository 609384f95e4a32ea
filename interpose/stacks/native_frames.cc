#include "interpose/stacks/native_frames.h"

#include "interpose/stacks/native_code.h"
#include "interpose/stacks/stack_memory.h"

namespace truepeak::stacks {
namespace {

constexpr uintptr_t kWordBytes = sizeof(uintptr_t);

struct Registers {
  uintptr_t rip;
  uintptr_t rsp;
  uintptr_t rbp;

  // Whether they are now the caller's.
  bool Unwind(const ReturnAddress& rule, StackMemory& stack) {
    const uintptr_t offset = rule.offset * kWordBytes;
    uintptr_t frame = 0;
    if (rule.kind == UnwindRule::kFromRsp) {
      frame = rsp + offset;
    } else if (rule.kind == UnwindRule::kFromRbp) {
      frame = rbp + offset;
    } else if (rule.kind == UnwindRule::kThroughRbp) {
      frame = stack.Read(rbp - offset);
      rbp = stack.Read(rbp);
    }
    if (frame <= rsp) return false;
    if (rule.rbp_offset != 0) rbp = stack.Read(frame - rule.rbp_offset * kWordBytes);
    rip = stack.Read(frame - kWordBytes);
    rsp = frame;
    return rip != 0;
  }
};

}  // namespace

NativeWalk AddNativeFrames(CallList& calls, uintptr_t hook_frame) {
  Registers registers;
  asm volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
               : "=a"(registers.rip), "=c"(registers.rsp), "=d"(registers.rbp));
  NativeWalk walk;
  if (hook_frame != 0 && hook_frame <= registers.rsp) {
    walk.hook_is_gone = true;
    hook_frame = 0;
  }
  if (!HasLibunwind()) return walk;

  const NativeCode code;
  StackMemory stack(registers.rsp);
  // Past that point the walk goes on only to look for the hook.
  bool adding = true;
  while (adding || hook_frame != 0) {
    const ReturnAddress here = code.At(registers.rip);
    walk.through_xla |= here.owner == ReturnAddress::kXla;
    walk.in_signal_handler |= here.kind == UnwindRule::kSignal;
    adding &= here.owner != ReturnAddress::kPythonInterpreter;
    if (adding && here.owner != ReturnAddress::kRecorder) calls.Add(here.call);

    const bool has_caller = registers.Unwind(here, stack);
    if (has_caller && hook_frame != 0 && registers.rsp >= hook_frame) {
      if (registers.rsp == hook_frame && here.owner == ReturnAddress::kRecorder) break;
      walk.hook_is_gone = true;
      hook_frame = 0;
    }
    if (adding && (!has_caller || calls.size() == CallList::kMaxNativeCalls)) {
      if (here.kind != UnwindRule::kOutermost) calls.AddOmission();
      adding = false;
    }
    if (!has_caller) break;
  }
  return walk;
}

}  // namespace truepeak::stacks

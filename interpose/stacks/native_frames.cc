#include "interpose/stacks/native_frames.h"

#include <bit>

#include "interpose/stacks/call_list.h"
#include "interpose/stacks/native_code.h"
#include "interpose/stacks/stack_memory.h"
#include "interpose/stacks/walk_memo.h"

namespace truepeak::stacks {
namespace {

constexpr uintptr_t kWordBytes = sizeof(uintptr_t);

// From a parent and the hash of a walk, to their stack.
constinit Table stacks_of_walks;

// Steps from a frame to its caller's. `readings`, if any, gets the words that decide the way.
class Unwinder {
 public:
  // Starts in the caller of the function that has this frame pointer.
  Unwinder(uintptr_t frame_pointer, walk_memo::Readings* readings)
      : stack_(frame_pointer),
        readings_(readings),
        rip_(Read(frame_pointer + kWordBytes)),
        rsp_(frame_pointer + 2 * kWordBytes),
        rbp_address_(frame_pointer) {}

  uintptr_t rip() const { return rip_; }
  uintptr_t rsp() const { return rsp_; }

  // Whether there is a caller.
  bool Step(const ReturnAddress& rule) {
    const uintptr_t offset = rule.offset * kWordBytes;
    uintptr_t frame = 0;
    if (rule.kind == UnwindRule::kFromRsp) {
      frame = rsp_ + offset;
    } else if (rule.kind == UnwindRule::kFromRbp) {
      frame = Read(rbp_address_) + offset;
    } else if (rule.kind == UnwindRule::kThroughRbp) {
      rbp_address_ = Read(rbp_address_);
      frame = Read(rbp_address_ - offset);
    } else if (rule.kind == UnwindRule::kUnknown && readings_ != nullptr) {
      // A library may yet be loaded there.
      readings_->Spoil();
    }
    if (frame <= rsp_) return false;
    if (rule.rbp_offset != 0) rbp_address_ = frame - rule.rbp_offset * kWordBytes;
    rip_ = Read(frame - kWordBytes);
    rsp_ = frame;
    return rip_ != 0;
  }

 private:
  uintptr_t Read(uintptr_t address) {
    const uintptr_t value = stack_.Read(address);
    if (readings_ != nullptr) readings_->Add(address, value);
    return value;
  }

  StackMemory stack_;
  walk_memo::Readings* readings_;
  uintptr_t rip_;
  uintptr_t rsp_;
  // It is read only when a rule needs it, since most functions keep other values in rbp.
  uintptr_t rbp_address_;
};

// Gives `add` each call, from the inside out. The result has no hash.
NativeWalk Walk(Unwinder& unwinder, uintptr_t hook_frame, auto add) {
  constexpr size_t kMaxCalls = 128;
  NativeWalk walk;
  if (hook_frame != 0 && hook_frame <= unwinder.rsp()) {
    walk.hook_is_gone = true;
    hook_frame = 0;
  }
  if (!HasLibunwind()) return walk;

  const NativeCode code;
  size_t count = 0;
  // Past that point the walk goes on only to look for the hook.
  bool adding = true;
  while (adding || hook_frame != 0) {
    const ReturnAddress here = code.At(unwinder.rip());
    if (here.owner == ReturnAddress::kXla) walk.through_xla = true;
    if (here.kind == UnwindRule::kSignal) walk.in_signal_handler = true;
    adding &= here.owner != ReturnAddress::kPythonInterpreter;
    if (adding && here.owner != ReturnAddress::kRecorder) {
      add(here.call);
      ++count;
    }

    const bool has_caller = unwinder.Step(here);
    if (has_caller && hook_frame != 0 && unwinder.rsp() >= hook_frame) {
      if (unwinder.rsp() == hook_frame && here.owner == ReturnAddress::kRecorder) break;
      walk.hook_is_gone = true;
      hook_frame = 0;
    }
    if (adding && (!has_caller || count == kMaxCalls)) {
      if (here.kind != UnwindRule::kOutermost) add(IdOfOmission());
      adding = false;
    }
    if (!has_caller) break;
  }
  return walk;
}

[[gnu::noinline]] NativeWalk WalkAndRemember(uint64_t key, uintptr_t frame_pointer,
                                             uintptr_t hook_frame) {
  walk_memo::Readings readings(frame_pointer);
  if (!HasLibunwind()) readings.Spoil();
  Unwinder unwinder(frame_pointer, &readings);
  uint64_t hash = 0;
  NativeWalk walk = Walk(unwinder, hook_frame, [&](CallId call) { hash = Mix(hash, call) | 1; });
  walk.hash = hash;
  walk_memo::Remember(key, readings, std::bit_cast<uint64_t>(walk));
  return walk;
}

[[gnu::noinline]] StackId WalkAndDefine(StackId parent, uintptr_t hook_frame) {
  CallList calls;
  Unwinder unwinder(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)), nullptr);
  Walk(unwinder, hook_frame, [&](CallId call) { calls.Add(call); });
  return calls.Below(parent);
}

}  // namespace

[[gnu::noinline]] NativeWalk WalkNativeFrames(uintptr_t hook_frame) {
  const auto frame_pointer = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const uint64_t key = Mix(Mix(NativeCode().key(), hook_frame), frame_pointer);
  const StackMemory stack(frame_pointer);
  const std::optional<uint64_t> known = walk_memo::Recall(key, frame_pointer, stack);
  const NativeWalk walk =
      known ? std::bit_cast<NativeWalk>(*known) : WalkAndRemember(key, frame_pointer, hook_frame);
  // A tail call would overwrite the frame that the walk starts from.
  asm volatile("" ::: "memory");
  return walk;
}

StackId NativeFramesBelow(StackId parent, NativeWalk walk, uintptr_t hook_frame) {
  if (walk.hash == 0) return parent;
  const uint64_t key = Mix(Mix(KeyOfThisTrace(), parent), walk.hash);
  if (const uint64_t known = stacks_of_walks.Get(key)) return known;
  const StackId stack = WalkAndDefine(parent, hook_frame);
  stacks_of_walks.Set(key, stack);
  return stack;
}

}  // namespace truepeak::stacks

#include "interpose/stacks/native_frames.h"

#include <bit>

#include "interpose/stacks/call_list.h"
#include "interpose/stacks/native_code.h"
#include "interpose/stacks/stack_memory.h"
#include "interpose/stacks/walk_memo.h"

namespace truepeak::stacks {
namespace {

// Walks up from the caller of the function that has `frame_pointer`, and gives `add` each call and
// its return address, which is 0 where calls are omitted. `readings`, if not null, gets every word
// that is read from the stack. The result has no hash.
NativeWalk Walk(uintptr_t frame_pointer, uintptr_t hook_frame, walk_memo::Readings* readings,
                auto add) {
  constexpr size_t kMaxCalls = 128;
  StackMemory stack(frame_pointer);
  const auto read = [&](uintptr_t address) {
    const uintptr_t value = stack.Read(address);
    if (readings != nullptr) readings->Add(address, value);
    return value;
  };
  arch::FrameCursor cursor(frame_pointer, read);
  NativeWalk walk;
  if (hook_frame != 0 && hook_frame <= cursor.stack_pointer) {
    walk.hook_is_gone = true;
    hook_frame = 0;
  }
  if (!HasLibunwind()) return walk;

  const NativeCode code;
  size_t count = 0;
  // Once `adding` is false, the walk goes on only to look for `hook_frame`.
  bool adding = true;
  while (adding || hook_frame != 0) {
    const ReturnAddress here = code.At(cursor.return_address);
    if (here.owner == ReturnAddress::kXla) walk.through_xla = true;
    if (here.kind == UnwindRule::kSignal) walk.in_signal_handler = true;
    adding &= here.owner != ReturnAddress::kPythonInterpreter;
    if (adding && here.owner != ReturnAddress::kRecorder) {
      add(here.call, cursor.return_address);
      ++count;
    }

    // A library may yet be loaded at an unknown address, and the same walk would then go further.
    if (here.kind == UnwindRule::kUnknown && readings != nullptr) readings->Spoil();
    const bool has_caller = cursor.Step(here.rule(), read);
    if (has_caller && hook_frame != 0 && cursor.stack_pointer >= hook_frame) {
      if (cursor.stack_pointer == hook_frame && here.owner == ReturnAddress::kRecorder) break;
      walk.hook_is_gone = true;
      hook_frame = 0;
    }
    if (adding && (!has_caller || count == kMaxCalls)) {
      if (here.kind != UnwindRule::kOutermost) add(IdOfOmission(), 0);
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
  uint64_t hash = 0;
  NativeWalk walk = Walk(frame_pointer, hook_frame, &readings,
                         [&](CallId call, uintptr_t) { hash = Mix(hash, call) | 1; });
  walk.hash = hash;
  walk_memo::Remember(key, readings, std::bit_cast<uint64_t>(walk));
  return walk;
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

[[gnu::noinline]] std::span<const uintptr_t> ListReturnAddresses(std::span<uintptr_t> room) {
  size_t count = 0;
  Walk(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)), 0, nullptr,
       [&](CallId, uintptr_t address) {
         if (count < room.size()) room[count++] = address;
       });
  return room.first(count);
}

[[gnu::noinline]] StackId NativeFramesBelow(StackId parent, uintptr_t hook_frame) {
  CallList calls;
  Walk(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)), hook_frame, nullptr,
       [&](CallId call, uintptr_t) { calls.Add(call); });
  return calls.Below(parent);
}

}  // namespace truepeak::stacks

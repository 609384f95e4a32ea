// Labels what a jitted function allocates. Calls of one never pass through Python code, so its
// entry for Python's vectorcall protocol is wrapped.

#include "interpose/core/export.h"
#include "interpose/stacks/context.h"
#include "interpose/stacks/names.h"
#include "interpose/stacks/stacks.h"

namespace truepeak::stacks {
namespace {

using Vectorcall = void*(void* callable, void* const* arguments, size_t count, void* keywords);

// All jitted functions have the same one.
constinit std::atomic<Vectorcall*> real_call = nullptr;

// The name of the program's function that was called last.
constinit std::atomic<const char*> latest_function = nullptr;

// One of JAX's own small functions is often called while the program's is still queued. Then it
// could be either, and no line is known.
[[gnu::noinline]] void NoteDispatch(const char* name, bool is_jaxs_own) {
  if (!is_jaxs_own) latest_function = name;
  const char* earlier = is_jaxs_own ? latest_function.load() : nullptr;
  FixedString<340> label;
  uint64_t stack = 0;
  if (earlier != nullptr) {
    const CallId call =
        IdOfCall(field::CallKind::kOperationLabel, (label << earlier << " or a later op").view());
    stack = IdOfStack(0, {&call, 1});
  } else {
    stack = CaptureWithoutNativeFrames((label << name << " (inferred)").view());
  }
  latest_dispatch.store(uint64_t{recorder::state.generation} << 32 | stack,
                        std::memory_order_relaxed);
}

template <bool kIsJaxsOwn>
void* CallJitted(void* callable, void* const* arguments, size_t count, void* keywords) {
  Vectorcall* call = real_call.load(std::memory_order_relaxed);
  const char* name = NameOf(callable);
  // One that is called by another is only being traced.
  if (name == nullptr || !context.operation.empty())
    return call(callable, arguments, count, keywords);
  NoteDispatch(name, kIsJaxsOwn);
  const OperationScope operation(name);
  return call(callable, arguments, count, keywords);
}

}  // namespace

// For python/truepeak/_recorder.py. `entry` is where the object keeps its vectorcall function.
TRUEPEAK_EXPORT void truepeak_watch_jitted(const void* callable, Vectorcall** entry,
                                           const char* name, int is_jaxs_own) {
  Vectorcall* first = nullptr;
  if (*entry == nullptr) return;
  if (!real_call.compare_exchange_strong(first, *entry) && first != *entry) return;
  SetName(callable, name);
  *entry = is_jaxs_own != 0 ? &CallJitted<true> : &CallJitted<false>;
}

}  // namespace truepeak::stacks

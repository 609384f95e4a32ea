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

// JAX's own small functions are often called while one of the program's is still queued, so they
// count as the latest only in a program that has called none.
constinit std::atomic<bool> program_has_dispatched = false;

[[gnu::noinline]] void NoteDispatch(const char* name) {
  FixedString<320> label;
  label << name << " (inferred)";
  const uint64_t stack = CaptureWithoutNativeFrames(label.view());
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
  if (!kIsJaxsOwn) program_has_dispatched = true;
  if (!kIsJaxsOwn || !program_has_dispatched) NoteDispatch(name);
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

// Labels what a jitted JAX function allocates, and tells the Python package of its calls. The calls
// never pass through Python code, so the function's vectorcall entry is wrapped.

#include "interpose/runtime/export.h"
#include "interpose/scopes/scopes.h"
#include "interpose/stacks/context.h"
#include "interpose/stacks/names.h"
#include "interpose/stacks/stacks.h"

namespace truepeak::stacks {
namespace {

using Vectorcall = void*(void* callable, void* const* arguments, size_t count, void* keywords);

// The real vectorcall entry, which all jitted functions share.
constinit std::atomic<Vectorcall*> real_call = nullptr;

// The name of the program's function that was called last.
constinit std::atomic<const char*> latest_function = nullptr;

// Sets `latest_dispatch`. A small function of JAX's own is often called while the program's
// function is still queued. XLA's threads may then be running either, so the label becomes "NAME or
// a later op", with no source line.
[[gnu::noinline]] void NoteDispatch(const char* name, bool is_jaxs_own) {
  if (!is_jaxs_own) latest_function = name;
  const char* earlier = is_jaxs_own ? latest_function.load() : nullptr;
  FixedString<340> label;
  // A label can be marked "(inferred)", but a scope's total cannot, so the bytes go to kUnknown.
  const ScopeId scope = scopes::InUse() ? scopes::kUnknown : kNoScope;
  uint64_t stack = 0;
  if (earlier != nullptr) {
    const CallId call =
        IdOfCall(field::CallKind::kOperationLabel, (label << earlier << " or a later op").view());
    stack = IdOfStack(scopes::DefinedRootOf(scope), {&call, 1});
  } else {
    scopes::Enter(scope);
    stack = CaptureWithoutNativeFrames((label << name << " (inferred)").view());
    scopes::Leave();
  }
  latest_dispatch.store(uint64_t{recorder::state.generation} << 32 | stack,
                        std::memory_order_relaxed);
}

template <bool kIsJaxsOwn>
void* CallJitted(void* callable, void* const* arguments, size_t count, void* keywords) {
  Vectorcall* call = real_call.load(std::memory_order_relaxed);
  const char* name = NameOf(callable);
  // A jitted function that is called by another is only being traced, not run.
  if (name == nullptr || !context.operation.empty())
    return call(callable, arguments, count, keywords);
  NoteDispatch(name, kIsJaxsOwn);
  const OperationScope operation(name);
  return call(callable, arguments, count, keywords);
}

// The Python package's callbacks around a jitted call, and the C API functions for calling them.
struct Observer {
  void* before;
  void* after;
  void* (*new_method)(void* function, void* self);
  Vectorcall* call_method;
  void (*release)(void* object);
};

constinit std::atomic<const Observer*> observer = nullptr;

// Calls one of the Observer's callbacks. False if it raised, as with a KeyboardInterrupt.
bool Tell(void* Observer::*function, void* callable, void* const* arguments, size_t count,
          void* keywords) {
  const Observer* python = observer.load(std::memory_order_acquire);
  if (python == nullptr) return true;
  void* method = python->new_method(python->*function, callable);
  if (method == nullptr) return false;
  void* result = python->call_method(method, arguments, count, keywords);
  python->release(method);
  if (result != nullptr) python->release(result);
  return result != nullptr;
}

void* CallObserved(void* callable, void* const* arguments, size_t count, void* keywords) {
  if (!Tell(&Observer::before, callable, arguments, count, keywords)) return nullptr;
  void* result = CallJitted<false>(callable, arguments, count, keywords);
  if (result == nullptr || Tell(&Observer::after, callable, arguments, count, keywords)) {
    return result;
  }
  observer.load()->release(result);
  return nullptr;
}

}  // namespace

// The exports below are for python/truepeak/_recorder.py.

// `entry` is where the object keeps its vectorcall function. Without a name there is no label.
TRUEPEAK_EXPORT void truepeak_watch_jitted(const void* callable, Vectorcall** entry,
                                           const char* name, int is_jaxs_own) {
  Vectorcall* first = nullptr;
  if (*entry == nullptr) return;
  if (!real_call.compare_exchange_strong(first, *entry) && first != *entry) return;
  if (name != nullptr) SetName(callable, name);
  *entry = is_jaxs_own != 0 ? &CallJitted<true> : &CallObserved;
}

// Only the first call has an effect.
TRUEPEAK_EXPORT void truepeak_observe_jitted(void* before, void* after,
                                             void* (*new_method)(void*, void*),
                                             Vectorcall* call_method, void (*release)(void*)) {
  static constinit std::atomic_flag taken;
  static constinit Observer only = {};
  if (taken.test_and_set()) return;
  only = {before, after, new_method, call_method, release};
  observer.store(&only, std::memory_order_release);
}

}  // namespace truepeak::stacks

// Takes a thread's scope along to PyTorch's autograd, inter-op and intra-op threads.

#include "interpose/frameworks/torch/torch_threads.h"

#include <dlfcn.h>

#include <atomic>

#include "interpose/loader/imports.h"
#include "interpose/loader/symbols.h"
#include "interpose/runtime/thread_state.h"
#include "interpose/scopes/hooked_call.h"
#include "interpose/stacks/scopes.h"

#define DEBUG_INFO "_ZN3c1020ThreadLocalDebugInfo"
#define FORCE_DEBUG_INFO DEBUG_INFO "22_forceCurrentDebugInfoESt10shared_ptrIS0_E"

namespace truepeak::scopes {
namespace {

// PyTorch sends an at::ThreadLocalState with each piece of work for another thread. That has a
// shared_ptr to the profiler's state, which is null unless one runs. A null shared_ptr may still
// have an owner, which every copy keeps: so each scope has one, whose count never reaches zero.
struct ControlBlock {
  const void* vtable;
  std::atomic<int> uses;
  int weak_uses;
};

struct SharedPointer {
  const void* object;
  ControlBlock* owner;
};

constinit ControlBlock owners[kLastScope + 1] = {};

// A symbol does not name the type of its result, but the other one's names that of its argument.
bool StateIsASharedPointer(const void* caller) {
  enum Answer : uint8_t { kNotAsked, kNo, kYes };
  static constinit std::atomic<Answer> answer = kNotAsked;
  if (answer == kNotAsked) answer = FindNear(caller, FORCE_DEBUG_INFO) != nullptr ? kYes : kNo;
  return answer == kYes;
}

Word SaveState(const HookedCall& call) {
  constexpr int kManyUses = 1 << 30;
  const Word result = call.Forward();
  if (!InUse() || !StateIsASharedPointer(call.caller)) return result;
  auto& state = call.Argument<SharedPointer>(0);
  if (state.object == nullptr && state.owner == nullptr) {
    state.owner = &owners[Current()];
    if (int unused = 0; !state.owner->uses.compare_exchange_strong(unused, kManyUses)) {
      ++state.owner->uses;
    }
  }
  return result;
}

Word RestoreState(HookedCall call) {
  const Word offset = reinterpret_cast<Word>(call.Argument<SharedPointer>(0).owner) -
                      reinterpret_cast<Word>(owners);
  const bool is_ours = offset < sizeof owners;
  if (InUse()) Assign(is_ours ? offset / sizeof(ControlBlock) : kUnknown);
  SharedPointer null = {};
  if (is_ours) call.words[0] = reinterpret_cast<Word>(&null);
  return call.Forward();
}

using Parallel = void(void (*body)(void*), void* data, unsigned thread_count, unsigned flags);

constinit Parallel* real_parallel = nullptr;

void RunInParallel(void (*body)(void*), void* data, unsigned thread_count, unsigned flags) {
  auto in_scope = [body, data, scope = Current()] { CallIn(scope, body, data); };
  real_parallel([](void* call) { (*static_cast<decltype(in_scope)*>(call))(); }, &in_scope,
                thread_count, flags);
}

// Only PyTorch's own import is changed. An export would come between every library and its copy of
// the OpenMP runtime.
void RedirectLoops() {
  constexpr const char* kName = "GOMP_parallel";
  const InternalScope internal;
  void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return static_cast<void>(dlerror());
  void** slot = Imports(library).SlotOf(kName);
  if (slot == nullptr) return;
  void* real = *slot;
  const bool is_bound = SegmentOf(real).path != SegmentOf(slot).path;
  if (!is_bound) real = FindSymbol(RTLD_DEFAULT, kName);
  if (real == nullptr) real = FindSymbol(library, kName);
  real_parallel = reinterpret_cast<Parallel*>(real);
  if (real != nullptr) Overwrite(slot, reinterpret_cast<void*>(&RunInParallel));
}

}  // namespace

void FollowTorchLoops() {
  static constinit std::atomic<bool> tried = false;
  if (InUse() && !tried.load(std::memory_order_relaxed) && !tried.exchange(true)) RedirectLoops();
}

TRUEPEAK_HOOK_CALL(CurrentDebugInfo, SaveState, DEBUG_INFO "7currentEv");
TRUEPEAK_HOOK_CALL(ForceDebugInfo, RestoreState, FORCE_DEBUG_INFO);

}  // namespace truepeak::scopes

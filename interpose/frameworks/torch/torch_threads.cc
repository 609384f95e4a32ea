// Takes a thread's scope along to PyTorch's autograd, inter-op and intra-op threads.

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "interpose/loader/imports.h"
#include "interpose/loader/symbols.h"
#include "interpose/runtime/locks.h"
#include "interpose/runtime/thread_state.h"
#include "interpose/scopes/hooked_call.h"
#include "interpose/scopes/scopes.h"

#define DEBUG_INFO "_ZN3c1020ThreadLocalDebugInfo"
#define FORCE_DEBUG_INFO DEBUG_INFO "22_forceCurrentDebugInfoESt10shared_ptrIS0_E"

namespace c10 {
class ThreadLocalDebugInfo;
}

namespace truepeak::scopes {
namespace {

// PyTorch sends an at::ThreadLocalState with each piece of work for another thread. It includes
// this pointer to the profiler's state, which is null unless a profiler runs. A null shared_ptr can
// still have a control block, which copies share. So each scope has a tag: a null pointer with its
// own control block.
using DebugInfo = std::shared_ptr<c10::ThreadLocalDebugInfo>;

// Keeps the control blocks of the tags out of the program's heap, and in the order of their scopes.
template <typename Block>
struct TagAllocator {
  using value_type = Block;
  explicit TagAllocator(ScopeId scope) : scope(scope) {}
  template <typename Other>
  explicit TagAllocator(const TagAllocator<Other>& other) : scope(other.scope) {}

  Block* allocate(size_t) const {
    alignas(Block) static constinit char blocks[kLastScope + 1][sizeof(Block)] = {};
    return reinterpret_cast<Block*>(blocks[scope]);
  }
  void deallocate(Block*, size_t) const {}

  ScopeId scope;
};

// The tags, by scope. They are made at the first call, and never destroyed.
std::span<const DebugInfo> Tags() {
  alignas(DebugInfo) static constinit char storage[kLastScope + 1][sizeof(DebugInfo)] = {};
  static constinit std::atomic<ScopeId> count = 0;
  static constinit SpinLock lock;
  while (count <= kLastScope) {
    const std::lock_guard held(lock);
    for (; count <= kLastScope; ++count) {
      new (storage[count]) DebugInfo(
          nullptr, [](auto) {}, TagAllocator<char>(count));
    }
  }
  return {reinterpret_cast<const DebugInfo*>(storage), kLastScope + 1};
}

// Hooks ThreadLocalDebugInfo::current(), and replaces a null result with the scope's tag. A mangled
// name omits the return type, so the result is trusted to be a DebugInfo only if it is returned in
// memory and the setter that takes a DebugInfo exists.
Word SaveState(const HookedCall& call) {
  static constinit Optional<void(), FindInAnyLibrary> setter(FORCE_DEBUG_INFO);
  const Word result = call.Forward();
  if (!InUse() || result != call.words[0] || setter.get() == nullptr) return result;
  if (auto& state = call.Argument<DebugInfo>(0); state == nullptr) state = Tags()[Current()];
  return result;
}

// Work that carries no tag, as under PyTorch's profiler, is in kUnknown.
Word RestoreState(const HookedCall& call) {
  if (!InUse()) return call.Forward();
  const auto& state = call.Argument<DebugInfo>(0);
  const auto tag = std::ranges::lower_bound(Tags(), state, std::owner_less<>());
  Assign(tag != Tags().end() && !state.owner_before(*tag) ? tag - Tags().begin() : kUnknown);
  return call.Forward();
}

using Parallel = void(void (*body)(void*), void* data, unsigned thread_count, unsigned flags);

constinit Parallel* real_parallel = nullptr;

void RunInParallel(void (*body)(void*), void* data, unsigned thread_count, unsigned flags) {
  auto in_scope = [body, data, scope = Current()] { CallIn(scope, body, data); };
  real_parallel([](void* call) { (*static_cast<decltype(in_scope)*>(call))(); }, &in_scope,
                thread_count, flags);
}

// Redirects only PyTorch's own import of GOMP_parallel. Exporting that symbol would intercept every
// library, and each may have its own copy of the OpenMP runtime.
void RedirectLoops() {
  constexpr const char* kName = "GOMP_parallel";
  const InternalScope internal;
  void* library = OpenLibrary("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  void** slot = library != nullptr ? Imports(library).SlotOf(kName) : nullptr;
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

#include <unwind.h>

#include <algorithm>
#include <atomic>

#include "base/sys.h"
#include "interpose/arch/assembly.h"
#include "interpose/runtime/export.h"
#include "interpose/scopes/scopes.h"
#include "interpose/stacks/python_frames.h"

namespace truepeak::scopes {
namespace {

// A scope that is entered deeper than this counts as the scope around it.
constexpr uint32_t kMaxEntries = 16;

struct Entry {
  uint16_t scope;
  // Python's scope when `scope` was entered. If that has changed since, Python's scope wins.
  uint16_t of_python;
};

enum class Owner : uint8_t { kNotAsked, kProgram, kAnyone };

struct ThreadScopes {
  Entry entries[kMaxEntries] = {};
  uint32_t depth = 0;
  uint16_t assigned = kUnknown;
  Owner owner = Owner::kNotAsked;
};

constinit thread_local ThreadScopes thread __attribute__((tls_model("initial-exec")));

// Whether this is the main thread, a Python thread, or one that has pushed a scope. Such a thread
// would have opened a scope if it worked for one, so without one it is in kNoScope, not kUnknown.
bool IsProgramsThread() {
  if (thread.owner == Owner::kNotAsked) {
    const bool is_main = sys::Call(SYS_gettid) == sys::Call(SYS_getpid);
    thread.owner = is_main ? Owner::kProgram : Owner::kAnyone;
  }
  return thread.owner == Owner::kProgram || stacks::python::InnermostFrame() != nullptr;
}

}  // namespace

ScopeId Current() {
  if (!InUse()) return kNoScope;
  const ScopeId of_python = OfPythonContext();
  if (thread.depth > 0) {
    const Entry entry = thread.entries[std::min(thread.depth, kMaxEntries) - 1];
    if (of_python == kNoScope || of_python == entry.of_python) return entry.scope;
  }
  if (of_python != kNoScope) return of_python;
  return thread.assigned == kUnknown && IsProgramsThread() ? kNoScope : thread.assigned;
}

void Enter(ScopeId scope) {
  if (thread.depth < kMaxEntries) {
    thread.entries[thread.depth] = {static_cast<uint16_t>(scope),
                                    static_cast<uint16_t>(OfPythonContext())};
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  ++thread.depth;
}

void Leave() {
  if (thread.depth > 0) --thread.depth;
}

void Push(std::string_view name) {
  if (thread.depth == 0 && thread.assigned == kUnknown) thread.owner = Owner::kProgram;
  Enter(Find(Current(), name));
}

void Assign(ScopeId scope) {
  if (!IsProgramsThread()) thread.assigned = scope;
}

// The recorder has no exception runtime, so its destructors do not run during unwinding. Instead,
// the unwinder calls this personality routine as an exception passes arch::CallWithPersonality.
extern "C" _Unwind_Reason_Code LeaveScopeWhileUnwinding(int /*version*/, _Unwind_Action actions) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) Leave();
  return _URC_CONTINUE_UNWIND;
}

void CallIn(ScopeId scope, void (*function)(void*), void* argument) {
  Enter(scope);
  arch::CallWithPersonality(argument, function);
  Leave();
}

// The exports below are for python/truepeak/_scopes.py.

// The thread's scope if the program opened it, and otherwise kNoScope.
TRUEPEAK_EXPORT ScopeId truepeak_scope_current() {
  const ScopeId scope = Current();
  return IsOfTheProgram(scope) ? scope : kNoScope;
}

TRUEPEAK_EXPORT void truepeak_scope_enter(ScopeId scope) { Enter(std::min(scope, kLastScope)); }

}  // namespace truepeak::scopes

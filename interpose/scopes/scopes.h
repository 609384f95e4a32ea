#pragma once

#include <atomic>
#include <string_view>

#include "ledger/model/stack_id.h"

// The scope that each thread works for. A scope keeps its id for life, also in forked children.
namespace truepeak::scopes {

// The scope of a thread that may be working for any scope.
inline constexpr ScopeId kUnknown = 1;
// The scope of memory that outlasts the call that happens to allocate it, and serves all scopes.
inline constexpr ScopeId kShared = 2;

constexpr bool IsOfTheProgram(ScopeId scope) { return scope > kShared; }

inline constinit std::atomic<bool> in_use = false;

// False until the program opens its first scope. Until then, everything is in kNoScope.
inline bool InUse() { return in_use.load(std::memory_order_relaxed); }

// The scope of that name inside `parent`. Past the limit on scopes, all new names share one scope.
// It is defined in the trace at once, so a scope that never allocates is in the report too.
ScopeId Find(ScopeId parent, std::string_view name);

// The calling thread's scope. It is safe in a signal handler.
ScopeId Current();

// The thread is in the scope until the matching Leave().
void Enter(ScopeId scope);
void Leave();

// For truepeak_scope_push: enters the scope of that name inside the current one.
void Push(std::string_view name);

// Sets the scope that a framework's worker thread is in whenever it has entered none. On the
// program's own threads it does nothing.
void Assign(ScopeId scope);

// Calls the function in the scope, which is left even if the program's exception passes through.
void CallIn(ScopeId scope, void (*function)(void*), void* argument);

template <typename Function>
void CallIn(ScopeId scope, Function function) {
  CallIn(
      scope, [](void* argument) { (*static_cast<Function*>(argument))(); }, &function);
}

// The stack that has only the scope's labels. Defines it if need be. Safe in a signal handler.
StackId DefinedRootOf(ScopeId scope);

inline StackId CurrentRoot() { return InUse() ? DefinedRootOf(Current()) : kNoStack; }

// Whether `caller` is in a library, such as cuBLAS, whose allocations serve all scopes.
bool AllocatesForAll(const void* caller);

// The scope in the context variable of python/truepeak/_scopes.py, as the calling thread sees it.
// Event loops switch contexts without telling anyone, so it is read at each allocation. That needs
// no GIL: a context's variables are an immutable tree, which only this thread can replace.
ScopeId OfPythonContext();

// Once scopes are in use, has the threads of PyTorch's OpenMP loops run in their caller's scope.
// Call it from a hook of PyTorch, which shows that its libraries are loaded.
void FollowTorchLoops();

}  // namespace truepeak::scopes

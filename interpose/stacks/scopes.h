#pragma once

#include <atomic>
#include <string_view>

#include "ledger/model/stack_id.h"

// The scope that each thread works for. A scope's id holds for the process's life, and in its
// forks.
namespace truepeak::scopes {

// For a thread that may be working for any scope.
inline constexpr ScopeId kUnknown = 1;
// For what outlasts the call that happens to allocate it, and serves all scopes.
inline constexpr ScopeId kShared = 2;

constexpr bool IsOfTheProgram(ScopeId scope) { return scope > kShared; }

inline constinit std::atomic<bool> in_use = false;

// Until the program opens its first, everything is in kNoScope.
inline bool InUse() { return in_use.load(std::memory_order_relaxed); }

// The scope of that name inside `parent`. Once there are too many, it is one that all further ones
// share. Its definition is in the trace, so one that never allocates is in the report too.
ScopeId Find(ScopeId parent, std::string_view name);

// The calling thread's. It is safe in a signal handler.
ScopeId Current();

// The thread is in the scope until the matching Leave().
void Enter(ScopeId scope);
void Leave();

// Enters the scope of that name inside the current one, on the program's word.
void Push(std::string_view name);

// Says whom a framework's thread works for from now on, apart from the scopes that it enters. The
// program's own threads take no notice.
void Assign(ScopeId scope);

// Calls the function in the scope, which is left even if the program's exception passes through.
void CallIn(ScopeId scope, void (*function)(void*), void* argument);

template <typename Function>
void CallIn(ScopeId scope, Function function) {
  CallIn(
      scope, [](void* argument) { (*static_cast<Function*>(argument))(); }, &function);
}

// The stack that has only the scope's labels, defined in this trace. It is safe in a signal
// handler.
StackId DefinedRootOf(ScopeId scope);

inline StackId CurrentRoot() { return InUse() ? DefinedRootOf(Current()) : kNoStack; }

}  // namespace truepeak::scopes

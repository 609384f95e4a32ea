#pragma once

#include <string_view>

#include "ledger/stack_id.h"

// The scopes that each thread is in. A scope's id holds for the process's life, and in its forks.
namespace truepeak::scopes {

// The scope of that name inside `parent`. Once there are too many, it is one that all further ones
// share.
ScopeId Find(ScopeId parent, std::string_view name);

void Push(std::string_view name);
void Pop();

// The calling thread's innermost.
ScopeId Current();

// The stack that has only the scope's labels, defined in this trace. It is safe in a signal
// handler.
StackId DefinedRootOf(ScopeId scope);

inline StackId CurrentRoot() { return DefinedRootOf(Current()); }

}  // namespace truepeak::scopes

#pragma once

#include "ledger/model/stack_id.h"

namespace truepeak::scopes {

// The scope in the context variable of python/truepeak/_scopes.py, as the calling thread sees it.
// Event loops switch contexts without telling anyone, so it is read at each allocation. That needs
// no GIL: a context's variables are an immutable tree, which only this thread can replace.
ScopeId OfPythonContext();

}  // namespace truepeak::scopes

#pragma once

#include <array>
#include <cstdint>

#include "interpose/arch/cpu.h"
#include "interpose/runtime/export.h"
#include "ledger/model/stack_id.h"

namespace truepeak::scopes {

using Word = uintptr_t;
static_assert(arch::kResultAddressIsFirstArgument, "HookedCall would lose the address of a result");

// A call of a framework's function that takes up to ten words and returns at most one. All ten are
// passed on, which does no harm. In `words`, the address of a result in memory comes first, then
// `this`; an argument of a class that is not trivial is passed by its address.
struct HookedCall {
  const char* symbol;
  const void* caller;
  std::array<Word, 10> words;

  template <typename Value>
  Value& Argument(int index) const {
    return *reinterpret_cast<Value*>(words[index]);
  }

  // Calls the definition that the caller would have got without us.
  Word Forward() const;
  Word ForwardIn(ScopeId scope) const;
};

}  // namespace truepeak::scopes

// Exports `symbol` as a function that packs its arguments into a HookedCall and calls `handler`.
#define TRUEPEAK_HOOK_CALL(name, handler, symbol)                                             \
  TRUEPEAK_EXPORT Word name(Word, Word, Word, Word, Word, Word, Word, Word, Word,             \
                            Word) __asm__(symbol);                                            \
  Word name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j) { \
    return handler(                                                                           \
        HookedCall{symbol, __builtin_return_address(0), {a, b, c, d, e, f, g, h, i, j}});     \
  }                                                                                           \
  static_assert(true)

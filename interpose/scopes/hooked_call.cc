#include "interpose/scopes/hooked_call.h"

#include <bit>
#include <tuple>

#include "interpose/loader/symbols.h"
#include "interpose/scopes/scopes.h"
#include "interpose/stacks/table.h"

namespace truepeak::scopes {
namespace {

// The real functions, by symbol and caller, since a process can hold several copies of a framework.
constinit stacks::Table real_functions;

}  // namespace

Word HookedCall::Forward() const {
  const uint64_t key =
      stacks::Mix(stacks::Mix(0, std::bit_cast<Word>(symbol)), std::bit_cast<Word>(caller));
  Word real = real_functions.Get(key);
  if (real == 0) {
    real = std::bit_cast<Word>(FindNear(caller, symbol));
    if (real == 0) ExitForLackOf(symbol, caller);
    real_functions.Set(key, real);
  }
  const auto call = [&](auto... all) {
    return std::bit_cast<Word (*)(decltype(all)...)>(real)(all...);
  };
  return std::apply(call, words);
}

Word HookedCall::ForwardIn(ScopeId scope) const {
  Word result = 0;
  CallIn(scope, [&] { result = Forward(); });
  return result;
}

}  // namespace truepeak::scopes

#include "interpose/scopes/hooked_call.h"

#include <unistd.h>

#include <bit>
#include <tuple>

#include "base/fixed_string.h"
#include "interpose/loader/symbols.h"
#include "interpose/runtime/standard_error.h"
#include "interpose/stacks/scopes.h"
#include "interpose/stacks/table.h"

namespace truepeak::scopes {
namespace {

// By symbol and caller, since a process can hold several copies of a framework's code.
constinit stacks::Table real_functions;

// As the loader would have, had our export not hidden that the caller needs another version of the
// framework.
[[noreturn]] void EndForLackOf(const char* symbol, const void* caller) {
  const std::string_view path = SegmentOf(caller).path;
  FixedString<1024> line;
  line << "truepeak: symbol lookup error: " << (path.empty() ? "the program" : Basename(path))
       << ": undefined symbol: " << symbol << "\n";
  standard_error::Say(line.view());
  _exit(127);
}

}  // namespace

Word HookedCall::Forward() const {
  const uint64_t key =
      stacks::Mix(stacks::Mix(0, std::bit_cast<Word>(symbol)), std::bit_cast<Word>(caller));
  Word real = real_functions.Get(key);
  if (real == 0) {
    real = std::bit_cast<Word>(FindNear(caller, symbol));
    if (real == 0) EndForLackOf(symbol, caller);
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

// Gives a SavedModel a scope of its name, for its loading and for the runs of its session.

#include <utility>

#include "base/fixed_string.h"
#include "interpose/scopes/hooked_call.h"
#include "interpose/scopes/scopes.h"
#include "interpose/stacks/table.h"

namespace truepeak::scopes {
namespace {

// The start of libstdc++'s std::string.
struct String {
  const char* data;
  size_t size;
};

constinit stacks::Table scopes_of_sessions;
constinit thread_local ScopeId being_loaded __attribute__((tls_model("initial-exec"))) = kNoScope;

// The folder's name, or that of the one above if it is a version: models/NAME/3.
std::string_view NameOfModel(std::string_view path) {
  std::string_view names[2];
  while (!path.empty()) {
    const std::string_view name = TakeUntil(path, "/");
    if (!name.empty() && name != ".") names[0] = std::exchange(names[1], name);
  }
  const bool is_version = names[1].find_first_not_of("0123456789") == std::string_view::npos;
  return is_version && !names[0].empty() ? names[0] : names[1];
}

// The scope for the model at `path`, or kNoScope if the program has opened a scope itself.
ScopeId ScopeOfModel(std::string_view path) {
  return IsOfTheProgram(Current()) ? kNoScope : Find(kNoScope, NameOfModel(path));
}

// A table key for the session. Its `this` is word 1, since word 0 is the address of the result.
uint64_t KeyOfSession(const HookedCall& call) { return stacks::Mix(0, call.words[1]); }

Word Load(const HookedCall& call) {
  const String& path = call.Argument<String>(3);
  const ScopeId scope = ScopeOfModel({path.data, path.size});
  if (scope == kNoScope) return call.Forward();
  being_loaded = scope;
  const Word status = call.ForwardIn(scope);
  being_loaded = kNoScope;
  return status;
}

// Also stores kNoScope, since a new session may have the address of an earlier one with a scope.
Word CreateSession(const HookedCall& call) {
  const uint64_t key = KeyOfSession(call);
  if (scopes_of_sessions.Get(key) != being_loaded) scopes_of_sessions.Set(key, being_loaded);
  return call.Forward();
}

Word UseSession(const HookedCall& call) {
  const ScopeId scope = scopes_of_sessions.Get(KeyOfSession(call));
  return scope == kNoScope || IsOfTheProgram(Current()) ? call.Forward() : call.ForwardIn(scope);
}

}  // namespace

#define STRING "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#define LOAD_SAVED_MODEL                                                              \
  "_ZN10tensorflow14LoadSavedModelERKNS_14SessionOptionsERKNS_10RunOptionsERK" STRING \
  "RKSt13unordered_setISB_St4hashISB_ESt8equal_toISB_ESaISB_EEPNS_"
#define SESSION "_ZN10tensorflow13DirectSession"
// The last parameters of the overloads that are hooked. The shorter overloads call those.
#define AND_POOL_OPTIONS "PNS_11RunMetadataERKN3tsl6thread17ThreadPoolOptionsE"

TRUEPEAK_HOOK_CALL(LoadBundle, Load, LOAD_SAVED_MODEL "16SavedModelBundleE");
TRUEPEAK_HOOK_CALL(LoadLiteBundle, Load, LOAD_SAVED_MODEL "20SavedModelBundleLiteE");
TRUEPEAK_HOOK_CALL(CreateFromCopy, CreateSession, SESSION "6CreateERKNS_8GraphDefE");
TRUEPEAK_HOOK_CALL(CreateFromMoved, CreateSession, SESSION "6CreateEONS_8GraphDefE");
TRUEPEAK_HOOK_CALL(RunSession, UseSession,
                   SESSION
                   "3RunERKNS_10RunOptionsERKSt6vectorISt4pairI" STRING
                   "NS_6TensorEESaISD_EERKS4_ISB_SaISB_EESL_PS4_ISC_SaISC_EE" AND_POOL_OPTIONS);
TRUEPEAK_HOOK_CALL(MakeCallable, UseSession, SESSION "12MakeCallableERKNS_15CallableOptionsEPl");
TRUEPEAK_HOOK_CALL(RunCallable, UseSession,
                   SESSION "11RunCallableElRKSt6vectorINS_6TensorESaIS2_EEPS4_" AND_POOL_OPTIONS);

// For python/truepeak/_auto/saved_models.py.
TRUEPEAK_EXPORT ScopeId truepeak_scope_of_model(const char* path) { return ScopeOfModel(path); }

}  // namespace truepeak::scopes

// The scopes' names and ids. thread_scopes.cc says which scope a thread is in.

#include "interpose/scopes/scopes.h"

#include <atomic>
#include <mutex>

#include "base/sys.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/runtime/locks.h"
#include "interpose/stacks/definitions.h"
#include "interpose/stacks/names.h"

namespace truepeak::scopes {
namespace {

// A scope that is nested deeper than this counts as the scope around it.
constexpr uint16_t kMaxDepth = 8;
constexpr const char* kSharedName = "(shared)";

struct Scope {
  uint16_t parent;
  uint16_t depth;
  const char* name;
  // The recorder::State::generation of the trace that has this scope's definition.
  std::atomic<uint32_t> defined_in;
};

constinit Scope all[kLastScope + 1] = {};
constinit stacks::Table ids_by_path;

ScopeId Add(uint64_t key, ScopeId parent, std::string_view name) {
  static constinit SpinLock lock;
  static constinit ScopeId last = kShared;
  const sys::SignalBlock no_signals;
  const std::lock_guard held(lock);
  if (const uint64_t known = ids_by_path.Get(key)) return known;
  if (last == kLastScope) return last;
  const bool is_last = ++last == kLastScope;
  all[last].parent = is_last ? kNoScope : parent;
  all[last].depth = all[parent].depth + 1;
  all[last].name = is_last ? "(further scopes)" : stacks::Keep(name);
  if (!is_last) ids_by_path.Set(key, last);
  return last;
}

void Define(ScopeId id, const Scope& scope) {
  const char* name = id == kUnknown ? "(unknown)" : id == kShared ? kSharedName : scope.name;
  const StackId parent_root = DefinedRootOf(scope.parent);
  EventMessage named(field::Event::kScope);
  named.Uint(field::Scope::kId, id)
      .Uint(field::Scope::kParent, scope.parent)
      .Text(field::Scope::kName, name);
  RecordEvent(named);
  EventMessage path(field::Event::kCallPath);
  path.Uint(field::CallPath::kFirstId, RootOf(id))
      .Uint(field::CallPath::kParent, parent_root)
      .Uint(field::CallPath::kCalls, stacks::IdOfCall(field::CallKind::kScopeLabel, name));
  RecordEvent(path);
  if (id != kLastScope) return;
  RecordNotice("too_many_scopes", "the program opened more than ", kLastScope - 1 - kShared,
               " different scopes, and the rest are counted together. Name scopes after "
               "models, not requests");
}

}  // namespace

ScopeId Find(ScopeId parent, std::string_view name) {
  if (!InUse()) in_use = true;
  if (!IsOfTheProgram(parent)) parent = kNoScope;
  ScopeId scope = name == kSharedName ? kShared : parent;
  if (scope != kShared && parent != kLastScope && all[parent].depth < kMaxDepth) {
    const uint64_t key = stacks::Mix(stacks::HashOf(name), parent);
    scope = ids_by_path.Get(key);
    if (scope == kNoScope) scope = Add(key, parent, name);
  }
  DefinedRootOf(scope);
  return scope;
}

StackId DefinedRootOf(ScopeId scope) {
  if (scope == kNoScope || !recorder::EnsureStarted()) return kNoStack;
  const uint32_t generation = recorder::state.generation;
  if (all[scope].defined_in != generation) {
    Define(scope, all[scope]);
    all[scope].defined_in = generation;
  }
  return RootOf(scope);
}

}  // namespace truepeak::scopes

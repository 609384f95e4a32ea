#include "interpose/stacks/scopes.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/sys.h"
#include "interpose/core/lease.h"
#include "interpose/core/locks.h"
#include "interpose/stacks/definitions.h"
#include "interpose/stacks/names.h"

namespace truepeak::scopes {
namespace {

// One that is nested deeper counts as the one around it.
constexpr size_t kMaxDepth = 8;

struct Scope {
  ScopeId parent;
  const char* name;
  // The generation of the trace that has its definition.
  std::atomic<uint32_t> defined_in;
};

struct OpenScopes {
  uint16_t ids[kMaxDepth];
  uint32_t depth;
};

constinit Scope all[kLastScope + 1] = {};
constinit stacks::Table ids_by_path;
constinit thread_local OpenScopes open __attribute__((tls_model("initial-exec"))) = {};

ScopeId Add(uint64_t key, ScopeId parent, std::string_view name) {
  static constinit SpinLock lock;
  static constinit ScopeId last = kNoScope;
  const sys::SignalBlock no_signals;
  const std::lock_guard held(lock);
  if (const uint64_t known = ids_by_path.Get(key)) return known;
  if (last == kLastScope) return last;
  const bool is_shared = ++last == kLastScope;
  all[last].parent = is_shared ? kNoScope : parent;
  all[last].name = is_shared ? "(further scopes)" : stacks::Keep(name);
  if (!is_shared) ids_by_path.Set(key, last);
  return last;
}

void Define(ScopeId id, const Scope& scope) {
  const StackId parent_root = DefinedRootOf(scope.parent);
  Event named(field::Event::kScope);
  named.Uint(field::Scope::kId, id)
      .Uint(field::Scope::kParent, scope.parent)
      .Text(field::Scope::kName, scope.name);
  RecordEvent(named);
  Event path(field::Event::kCallPath);
  path.Uint(field::CallPath::kFirstId, RootOf(id))
      .Uint(field::CallPath::kParent, parent_root)
      .Uint(field::CallPath::kCalls, stacks::IdOfCall(field::CallKind::kScopeLabel, scope.name));
  RecordEvent(path);
  if (id != kLastScope) return;
  RecordNoticeOfParts("too_many_scopes", "the program opened more than ", kLastScope - 1,
                      " different scopes, and the rest are counted together. Name scopes after "
                      "models, not requests");
}

}  // namespace

ScopeId Find(ScopeId parent, std::string_view name) {
  if (parent == kLastScope) return parent;
  const uint64_t key = stacks::Mix(stacks::HashOf(name), parent);
  const uint64_t known = ids_by_path.Get(key);
  return known != 0 ? known : Add(key, parent, name);
}

void Push(std::string_view name) {
  if (open.depth < kMaxDepth) open.ids[open.depth] = Find(Current(), name);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  ++open.depth;
  // A scope that never allocates is in the report too.
  CurrentRoot();
}

void Pop() {
  if (open.depth > 0) --open.depth;
}

ScopeId Current() {
  return open.depth == 0 ? kNoScope : open.ids[std::min<size_t>(open.depth, kMaxDepth) - 1];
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

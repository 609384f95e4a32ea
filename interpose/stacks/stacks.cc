#include "interpose/stacks/stacks.h"

#include "interpose/loader/loaded_objects.h"
#include "interpose/runtime/settings.h"
#include "interpose/scopes/scopes.h"
#include "interpose/stacks/context.h"
#include "interpose/stacks/libunwind.h"
#include "interpose/stacks/native_frames.h"
#include "interpose/stacks/python_frames.h"
#include "interpose/stacks/python_runtime.h"

namespace truepeak::stacks {
namespace {

namespace kind = field::CallKind;

// Maps the key of an outer stack and the hash of a walk to the stack that they make together.
constinit CachedTable whole_stacks;
constinit thread_local uint16_t previous_stack __attribute__((tls_model("initial-exec"))) = 0;

bool IsWanted() {
  return !thread_state.internal && GetSettings().stacks != field::StackMode::kNoStacks &&
         recorder::EnsureStarted() && !IdsAreUsedUp();
}

// The stack that has only the thread's scope. Scopes work even when no stacks are taken.
StackId ScopeAlone() { return thread_state.internal ? 0 : scopes::CurrentRoot(); }

// Adds the Python frames and labels to `calls`. Returns their parent stack: the scope's root, the
// stack of an autograd node's forward call, or the stack of JAX's latest dispatch.
StackId AddOuterCalls(CallList& calls, const NativeWalk& walk) {
  const StackId root = scopes::CurrentRoot();
  const Backward backward = walk.in_signal_handler ? Backward{} : context.backward;
  if (backward.hook_frame != 0) {
    python::AddFrames(calls, nullptr, backward.python_frame);
    calls.AddLabel(kind::kBackwardLabel, "");
    const StackId forward = backward.forward();
    if (forward != 0 && ScopeOf(forward) == ScopeOf(root)) return forward;
    if (backward.python_frame != nullptr) python::AddFrames(calls, backward.python_frame, nullptr);
  } else if (!walk.in_signal_handler && !python::AddFrames(calls, nullptr, nullptr) &&
             walk.through_xla) {
    const uint64_t dispatch = latest_dispatch.load(std::memory_order_relaxed);
    if (dispatch >> 32 == recorder::state.generation && ScopeOf(dispatch) == ScopeOf(root)) {
      return dispatch;
    }
  }
  return root;
}

// Returns `use(calls, parent)` for the stack without its native frames. Not inlined, so its
// CallList is off the stack during walks.
[[gnu::noinline]] auto WithOuterCalls(std::string_view operation, const NativeWalk& walk,
                                      auto use) {
  CallList calls;
  if (!operation.empty()) calls.AddLabel(kind::kOperationLabel, operation);
  const StackId parent = AddOuterCalls(calls, walk);
  return use(calls, parent);
}

constexpr auto kKey = [](const CallList& calls, StackId parent) { return calls.KeyBelow(parent); };
constexpr auto kId = [](const CallList& calls, StackId parent) { return calls.Below(parent); };
constexpr auto kKeyAndId = [](const CallList& calls, StackId parent) {
  return std::pair(calls.KeyBelow(parent), calls.Below(parent));
};

StackId WithNativeFrames(StackId outer, const NativeWalk& walk, uintptr_t hook_frame) {
  if (walk.hash != 0) return NativeFramesBelow(outer, hook_frame);
  // No frame was found, as happens before libunwind is loaded. Give the block a placeholder frame,
  // since reports list a block without a stack under `small blocks`.
  if (outer != scopes::CurrentRoot()) return outer;
  const CallId omission = IdOfOmission();
  return IdOfStack(outer, {&omission, 1});
}

}  // namespace

void Start() {
  // Even with --stacks none, scopes need the loader's lookups and the Python interpreter.
  loaded_objects::PrepareLookups();
  python::AttachAtLoad();
  least_host_bytes = 0;
  if (GetSettings().stacks != field::StackMode::kNoStacks && !HasLibunwind()) LoadLibunwind();
}

StackId Capture() {
  if (!IsWanted()) return ScopeAlone();
  const uintptr_t hook_frame = context.backward.hook_frame;
  const NativeWalk walk = WalkNativeFrames(hook_frame);
  // An exception has unwound the hook that ran an autograd node, so `context.backward` is stale.
  if (walk.hook_is_gone) context.backward = {};
  const std::string_view operation = walk.in_signal_handler ? "" : context.operation;
  const uint64_t key = Mix(WithOuterCalls(operation, walk, kKey), walk.hash);
  if (const StackId known = whole_stacks.Get(key, previous_stack)) return known;
  // This reading has a key of its own: another thread may have changed `latest_dispatch` meanwhile.
  const auto [outer_key, outer] = WithOuterCalls(operation, walk, kKeyAndId);
  const StackId stack = WithNativeFrames(outer, walk, hook_frame);
  whole_stacks.Set(Mix(outer_key, walk.hash), stack);
  return stack;
}

StackId CaptureAsShared() {
  scopes::Enter(scopes::kShared);
  const StackId stack = Capture();
  scopes::Leave();
  return stack;
}

StackId CaptureForHostBlock(size_t size_bytes) {
  const size_t least_bytes =
      GetSettings().stacks == field::StackMode::kAllStacks && !GetSettings().summary
          ? 0
          : kLargeBlockBytes;
  if (least_host_bytes != least_bytes) least_host_bytes = least_bytes;
  return size_bytes >= least_bytes && !thread_state.unrecorded ? Capture() : 0;
}

StackId CaptureForSample() { return IsWanted() && !thread_state.unrecorded ? Capture() : kNoStack; }

StackId CaptureWithoutNativeFrames(std::string_view operation) {
  if (!IsWanted()) return ScopeAlone();
  const uintptr_t hook_frame = context.backward.hook_frame;
  if (hook_frame != 0 && WalkNativeFrames(hook_frame).hook_is_gone) context.backward = {};
  return WithOuterCalls(operation, {}, kId);
}

}  // namespace truepeak::stacks

// Hands a thread's scope on with each task that it gives to TensorFlow's threads.

#include <bit>
#include <mutex>

#include "interpose/arch/assembly.h"
#include "interpose/runtime/locks.h"
#include "interpose/scopes/hooked_call.h"
#include "interpose/scopes/scopes.h"
#include "interpose/stacks/table.h"

namespace truepeak::scopes {

// The layout of libstdc++'s std::function<void()>. `invoker` takes the address of the whole Task.
struct Task {
  Word storage[2];
  Word manager;
  Word invoker;
};

// A Task has no room for a scope, and a wrapper would need memory. So the Task's invoker is
// replaced with the scope's own stub, which calls InvokeInScope. That finds the real invoker in
// `real_invokers`, where the key is the Task's manager function.
static_assert(std::size(arch::kScopedInvokers) == kLastScope + 1);

namespace {

constinit stacks::Table real_invokers;

uint64_t KeyOf(const Task& task) { return stacks::Mix(0, task.manager); }

// False if the linker has given two kinds of task one manager, and the other kind was seen first.
bool RememberInvoker(const Task& task) {
  if (real_invokers.Get(KeyOf(task)) == 0) {
    static constinit SpinLock lock;
    const std::lock_guard held(lock);
    if (real_invokers.Get(KeyOf(task)) == 0) real_invokers.Set(KeyOf(task), task.invoker);
  }
  return real_invokers.Get(KeyOf(task)) == task.invoker;
}

// Gives a task this thread's scope. A task that is queued a second time keeps its first scope.
template <int kTaskArgument>
Word HandOn(const HookedCall& call) {
  Task& task = call.Argument<Task>(kTaskArgument);
  const auto invokers = reinterpret_cast<Word>(arch::kScopedInvokers);
  if (InUse() && task.manager != 0 && task.invoker - invokers >= sizeof arch::kScopedInvokers &&
      RememberInvoker(task)) {
    task.invoker = reinterpret_cast<Word>(arch::kScopedInvokers[Current()]);
  }
  return call.Forward();
}

// EventMgr's loop that waits for a device is a task too, but queues the callbacks of every scope.
Word WorkForAnyScope(const HookedCall& call) { return call.ForwardIn(kUnknown); }

}  // namespace

extern "C" void InvokeInScope(Task* task, ScopeId scope) {
  CallIn(scope, std::bit_cast<void (*)(void*)>(real_invokers.Get(KeyOf(*task))), task);
}

#define THREAD_POOL "_ZN5Eigen15ThreadPoolTemplIN3tsl6thread16EigenEnvironmentEE"
#define ENQUEUE_CALLBACK \
  "_ZN10tensorflow8EventMgr15EnqueueCallbackEPN15stream_executor6StreamESt8functionIFvvEE"

TRUEPEAK_HOOK_CALL(Schedule, HandOn<1>, THREAD_POOL "8ScheduleESt8functionIFvvEE");
TRUEPEAK_HOOK_CALL(ScheduleWithHint, HandOn<1>,
                   THREAD_POOL "16ScheduleWithHintESt8functionIFvvEEii");
TRUEPEAK_HOOK_CALL(ScheduleUnbounded, HandOn<1>,
                   "_ZN3tsl18UnboundedWorkQueue8ScheduleESt8functionIFvvEE");
TRUEPEAK_HOOK_CALL(EnqueueCallback, HandOn<2>, ENQUEUE_CALLBACK);
TRUEPEAK_HOOK_CALL(EnqueueCallbackWithEvent, HandOn<2>,
                   ENQUEUE_CALLBACK "St10unique_ptrINS1_5EventESt14default_deleteIS8_EE");
TRUEPEAK_HOOK_CALL(PollLoop, WorkForAnyScope, "_ZN10tensorflow8EventMgr8PollLoopEv");

}  // namespace truepeak::scopes

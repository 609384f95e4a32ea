#include "interpose/nvidia/nvtx/ranges.h"

#include <nvtx3/nvToolsExt.h>

#include <atomic>

#include "interpose/api/markers.h"
#include "interpose/recorder/event_writer.h"

namespace truepeak::nvtx {
namespace {

// A thread's open ranges in one domain. While `depth` is 0, another domain may take the entry.
struct Stack {
  NameId domain = 0;
  int depth = 0;
  // The `depth` just inside the outermost range that is a step, or 0.
  int step_depth = 0;
};

// Initial-exec, because the other TLS models may call malloc.
constinit thread_local Stack stacks[16] __attribute__((tls_model("initial-exec")));

constinit std::atomic<int> open_steps = 0;
// A range id's lowest bit says whether the range is a step.
constinit std::atomic<uint64_t> next_range_id = 2;
constinit uint64_t first_own_range_id = 2;

Stack* StackOf(NameId domain) {
  Stack* unused = nullptr;
  for (Stack& stack : stacks) {
    if (stack.depth > 0 && stack.domain == domain) return &stack;
    if (stack.depth == 0 && unused == nullptr) unused = &stack;
  }
  if (unused != nullptr) unused->domain = domain;
  return unused;
}

void BeginStep() {
  static constinit std::atomic<bool> overlap_noted = false;
  if (open_steps++ > 0 && !overlap_noted.exchange(true)) {
    RecordNotice("nvtx_overlap",
                 "NVTX ranges of the step's name overlap, and steps cannot: each step ends where "
                 "the next range begins. Name a range that only one thread is in at a time");
  }
  EventMessage begin(field::Event::kStepBegin);
  begin.Uint(field::StepBegin::kSource, field::StepSource::kNvtx)
      .Text(field::StepBegin::kPhase, "train");
  SampleAtStepBoundary();
  RecordEvent(begin);
}

void EndStep() {
  EventMessage end(field::Event::kStepEnd);
  end.Uint(field::StepEnd::kSource, field::StepSource::kNvtx);
  SampleAtStepBoundary();
  // Stamp before lowering the count, so that another thread's next step replays after this end.
  EventWriter writer;
  int open = open_steps;
  // Never below 0, though a program may end a range twice.
  while (open > 0 && !open_steps.compare_exchange_weak(open, open - 1)) continue;
  if (open == 1) writer.Add(end);
}

}  // namespace

int Push(NameId domain, bool is_step) {
  Stack* stack = StackOf(domain);
  if (stack == nullptr) return NVTX_NO_PUSH_POP_TRACKING;
  const int level = stack->depth++;
  if (is_step && stack->step_depth == 0) {
    stack->step_depth = stack->depth;
    BeginStep();
  }
  return level;
}

int Pop(NameId domain) {
  Stack* stack = StackOf(domain);
  if (stack == nullptr) return NVTX_NO_PUSH_POP_TRACKING;
  if (stack->depth == 0) return -1;
  if (stack->depth == stack->step_depth) {
    stack->step_depth = 0;
    EndStep();
  }
  return --stack->depth;
}

uint64_t Start(bool is_step) {
  if (is_step) BeginStep();
  return next_range_id.fetch_add(2) | (is_step ? 1 : 0);
}

void End(uint64_t range_id) {
  if (range_id % 2 == 1 && range_id >= first_own_range_id && range_id < next_range_id) EndStep();
}

void ForgetOpenSteps() {
  open_steps = 0;
  first_own_range_id = next_range_id;
  for (Stack& stack : stacks) stack.step_depth = 0;
}

}  // namespace truepeak::nvtx

#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>

#include "interpose/stacks/call_list.h"

namespace truepeak::stacks {

// A node of PyTorch's autograd graph that is being run.
struct Backward {
  // The frame address of the hook that runs it; 0 if there is none.
  uintptr_t hook_frame = 0;
  // Where the node was made, if that is known.
  StackId forward = 0;
  // The innermost at its start.
  const void* python_frame = nullptr;
};

// What a thread is doing, beyond what its frames show.
struct Context {
  std::string_view operation;
  Backward backward;
};

inline constinit thread_local Context context __attribute__((tls_model("initial-exec")));

// XLA's own threads have no way to tell whose work they do. They go by the latest call of a jitted
// function: this is its stack, below the generation of the trace.
inline constinit std::atomic<uint64_t> latest_dispatch = 0;

// Labels the thread's stacks while it lives. No exception may pass it.
class OperationScope {
 public:
  explicit OperationScope(std::string_view name) : outer_(std::exchange(context.operation, name)) {}
  OperationScope(const OperationScope&) = delete;
  OperationScope& operator=(const OperationScope&) = delete;
  ~OperationScope() { context.operation = outer_; }

 private:
  std::string_view outer_;
};

}  // namespace truepeak::stacks

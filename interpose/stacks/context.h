#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>

#include "interpose/stacks/call_list.h"
#include "interpose/stacks/table.h"

namespace truepeak::stacks {

// For each node of PyTorch's autograd graph, the stack of the forward call that made it.
inline constinit Table forward_stacks;

// Such a node that is being run.
struct Backward {
  // The frame address of the hook that runs the node; 0 if no node is being run.
  uintptr_t hook_frame = 0;
  // The node's key in `forward_stacks`.
  uint64_t node_key = 0;
  // The thread's innermost Python frame when the node started.
  const void* python_frame = nullptr;

  // 0 if it is not known.
  StackId forward() const { return forward_stacks.Get(node_key); }
};

// What a thread is doing, beyond what its frames show.
struct Context {
  std::string_view operation;
  Backward backward;
};

inline constinit thread_local Context context __attribute__((tls_model("initial-exec")));

// XLA's threads cannot tell whose work they do, so they use the stack of the latest jitted call.
// This has that call's StackId in its low half, and the recording's generation in its high half.
inline constinit std::atomic<uint64_t> latest_dispatch = 0;

// Labels the thread's stacks with an operation while it lives. No exception may unwind through it.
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

// Ties PyTorch's backward pass to the line, layer and scope of its forward pass, through two
// functions that libtorch_cpu.so exports. Python is not involved, so torch.compile sees nothing.

#include "interpose/frameworks/pointer_check.h"
#include "interpose/loader/symbols.h"
#include "interpose/runtime/export.h"
#include "interpose/scopes/scopes.h"
#include "interpose/stacks/context.h"
#include "interpose/stacks/python_frames.h"
#include "interpose/stacks/stacks.h"

#define SET_GRADIENT_EDGE "_ZN5torch8autograd4impl17set_gradient_edgeERKN2at6TensorENS0_4EdgeE"
#define EVALUATE_FUNCTION                                                                      \
  "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERN" \
  "S0_11InputBufferERKS2_INS0_10ReadyQueueEE"

namespace truepeak::stacks {

// torch::autograd::Node and Edge, as far as they are needed.
struct AutogradNode {
  const void* vtable;
};
struct AutogradEdge {
  const AutogradNode* node;
};

namespace {

constinit Next<void(void*, AutogradEdge*), RequireInAnyLibrary> real_set_edge(SET_GRADIENT_EDGE);
constinit Next<void(void*, void*, AutogradNode*, void*, void*), RequireInAnyLibrary> real_evaluate(
    EVALUATE_FUNCTION);

constinit PointerCheck edge_check("PyTorch's autograd Edge",
                                  "the backward pass is not tied to the lines of the forward pass");

// The key includes the node's class. Some classes of node are created without SetGradientEdge, and
// such a node may reuse the address of a freed node that is still in the table.
uint64_t KeyOf(const AutogradNode& node) {
  return Mix(Mix(KeyOfThisTrace(), reinterpret_cast<uintptr_t>(&node)),
             reinterpret_cast<uintptr_t>(node.vtable));
}

}  // namespace

TRUEPEAK_EXPORT void SetGradientEdge(void*, AutogradEdge*) __asm__(SET_GRADIENT_EDGE);
TRUEPEAK_EXPORT void EvaluateFunction(void*, void*, AutogradNode*, void*,
                                      void*) __asm__(EVALUATE_FUNCTION);

// The forward pass calls this for each result that needs a gradient.
void SetGradientEdge(void* tensor, AutogradEdge* edge) {
  if (edge->node != nullptr && edge_check.Passes(edge->node)) {
    const uint64_t key = KeyOf(*edge->node);
    forward_stacks.Prefetch(key);
    const StackId stack = CaptureWithoutNativeFrames();
    if (forward_stacks.Get(key) != stack) forward_stacks.Set(key, stack);
  }
  real_set_edge.get()(tensor, edge);
}

// Runs one node of the backward pass. If the node throws, `context.backward` is not restored here.
// Capture() then finds that this frame has left the stack, and clears it.
void EvaluateFunction(void* engine, void* task, AutogradNode* node, void* inputs, void* queue) {
  const Backward outer = context.backward;
  context.backward = {reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa()), KeyOf(*node),
                      python::InnermostFrame()};
  forward_stacks.Prefetch(context.backward.node_key);
  const auto evaluate = [&] { real_evaluate.get()(engine, task, node, inputs, queue); };
  const ScopeId scope = scopes::InUse() ? ScopeOf(context.backward.forward()) : kNoScope;
  scope != kNoScope ? scopes::CallIn(scope, evaluate) : evaluate();
  context.backward = outer;
}

}  // namespace truepeak::stacks

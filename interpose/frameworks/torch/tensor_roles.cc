// Finds the activations and the gradients among PyTorch's tensors, where autograd itself meets
// them. Python is not involved, so this costs little, and torch.compile sees nothing.

#include <atomic>
#include <span>
#include <utility>

#include "base/sys.h"
#include "interpose/frameworks/roles.h"
#include "interpose/frameworks/torch/role_guesses.h"
#include "interpose/loader/symbols.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/runtime/export.h"

#define SAVE_VARIABLE "_ZN5torch8autograd13SavedVariableC1ERKN2at6TensorEbb"
#define ACCUMULATE_GRADIENT \
  "_ZN5torch8autograd14AccumulateGrad5applyEOSt6vectorIN2at6TensorESaIS4_EE"
#define MUTABLE_GRADIENT "_ZN3c1010TensorImpl12mutable_gradEv"

namespace truepeak::pools {

// The starts of c10::StorageImpl and c10::TensorImpl, and all of at::Tensor. Nothing is read until
// truepeak_check_torch_layout has found them so.
struct TorchStorage {
  const void* vtable_and_counts[2];
  const void* data;
};
struct TorchTensorImpl {
  const void* vtable_and_counts[2];
  const TorchStorage* storage;
};
struct TorchTensor {
  const TorchTensorImpl* impl;
};

namespace {

constinit Next<void(void*, const TorchTensor*, bool, bool), RequireInAnyLibrary> real_save(
    SAVE_VARIABLE);
constinit Next<void*(void*, void*, void*), RequireInAnyLibrary> real_accumulate(
    ACCUMULATE_GRADIENT);
constinit Next<TorchTensor*(void*), RequireInAnyLibrary> real_mutable_gradient(MUTABLE_GRADIENT);

constinit std::atomic<int> gradients_accumulated = 0;
// The first gradient that this thread has been given since it last began to accumulate one.
constinit thread_local const TorchTensor* first_gradient
    __attribute__((tls_model("initial-exec"))) = nullptr;

void LabelTensor(const TorchTensorImpl* tensor, uint32_t role) {
  if (are_roles_read && tensor != nullptr && tensor->storage != nullptr) {
    RecordRoleIfNew(tensor->storage->data, role);
  }
}

}  // namespace

TRUEPEAK_EXPORT void SaveVariable(void*, const TorchTensor*, bool, bool) __asm__(SAVE_VARIABLE);
TRUEPEAK_EXPORT void* AccumulateGradient(void*, void*, void*) __asm__(ACCUMULATE_GRADIENT);
TRUEPEAK_EXPORT TorchTensor* MutableGradient(void*) __asm__(MUTABLE_GRADIENT);

// The forward pass calls this for each tensor that the backward pass will need.
void SaveVariable(void* saved, const TorchTensor* tensor, bool is_output, bool is_inplace_on_view) {
  LabelTensor(tensor->impl, field::Role::kActivations);
  real_save.get()(saved, tensor, is_output, is_inplace_on_view);
}

// Adds to a leaf's `.grad`, which it asks for first. The leaf outlives the call, and so does that
// place for its gradient.
void* AccumulateGradient(void* result, void* node, void* gradients) {
  gradients_accumulated.fetch_add(1, std::memory_order_relaxed);
  const TorchTensor* outer = std::exchange(first_gradient, nullptr);
  void* returned = real_accumulate.get()(result, node, gradients);
  if (const TorchTensor* gradient = std::exchange(first_gradient, outer)) {
    LabelTensor(gradient->impl, field::Role::kGradients);
  }
  return returned;
}

TorchTensor* MutableGradient(void* tensor) {
  TorchTensor* gradient = real_mutable_gradient.get()(tensor);
  if (first_gradient == nullptr) first_gradient = gradient;
  return gradient;
}

// The exports below are for python/truepeak/_recorder.py.

TRUEPEAK_EXPORT int truepeak_check_torch_layout(const TorchTensorImpl* tensor, const void* data) {
  are_roles_read = sys::IsReadable(&tensor->storage) && sys::IsReadable(&tensor->storage->data) &&
                   tensor->storage->data == data;
  if (!are_roles_read) RecordUnknownLayout("PyTorch's tensor", "its blocks have no roles");
  return are_roles_read ? 1 : 0;
}

TRUEPEAK_EXPORT int truepeak_gradients_accumulated() { return gradients_accumulated; }

TRUEPEAK_EXPORT void truepeak_label_torch_tensors(const TorchTensorImpl* const* tensors, int count,
                                                  int role) {
  for (const TorchTensorImpl* tensor : std::span(tensors, count)) LabelTensor(tensor, role);
}

}  // namespace truepeak::pools

// Tells the Python package of each outermost call of a PyTorch module. The package puts CallModule
// in the `tp_call` slot of the modules' classes: see python/truepeak/_auto/torch_calls.py.

#include "interpose/runtime/export.h"

namespace truepeak::pools {
namespace {

using CallSlot = void*(void* module, void* arguments, void* keywords);

struct ModuleObserver {
  void* callback;
  CallSlot* real_call;
  void* (*call_with_objects)(void* function, ...);
  void (*release)(void* object);
};

constinit ModuleObserver module_observer = {};
constinit thread_local bool is_in_a_module __attribute__((tls_model("initial-exec"))) = false;

void* CallModule(void* module, void* arguments, void* keywords) {
  const ModuleObserver& python = module_observer;
  if (is_in_a_module) return python.real_call(module, arguments, keywords);
  is_in_a_module = true;
  // Null ends the list, so a call without keywords passes two objects.
  void* result = python.call_with_objects(python.callback, module, arguments, keywords, nullptr);
  if (result != nullptr) {
    python.release(result);
    result = python.real_call(module, arguments, keywords);
  }
  is_in_a_module = false;
  return result;
}

}  // namespace

// For python/truepeak/_recorder.py. Returns what is to replace `real_call`.
TRUEPEAK_EXPORT CallSlot* truepeak_observe_modules(void* callback, CallSlot* real_call,
                                                   void* (*call_with_objects)(void*, ...),
                                                   void (*release)(void*)) {
  module_observer = {callback, real_call, call_with_objects, release};
  return &CallModule;
}

}  // namespace truepeak::pools

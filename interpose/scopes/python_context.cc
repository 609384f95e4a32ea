#include <algorithm>
#include <atomic>

#include "interpose/runtime/export.h"
#include "interpose/scopes/scopes.h"
#include "interpose/stacks/python_objects.h"
#include "interpose/stacks/python_runtime.h"

namespace truepeak::scopes {
namespace {

namespace python = stacks::python;
using python::FieldAt;

constinit std::atomic<const void*> variable = nullptr;

// The thread's contextvars.Context, or null.
const void* ContextOfThisThread(const python::Runtime* runtime) {
  if (runtime == nullptr) return nullptr;
  const void* thread = runtime->this_thread();
  if (thread == nullptr || runtime->is_finalizing() != 0) return nullptr;
  return FieldAt(thread, runtime->layout->thread_context);
}

// The value of `variable` in a node of Python's hamt.c, or null. A context is small enough to scan.
const void* ValueIn(const void* node, const python::Layout& layout) {
  constexpr int kWord = sizeof(void*), kArrayNodeChildren = 32;
  const python::Objects objects(layout);
  const int header = 16 + layout.header_extra();
  const void* value = nullptr;
  if (std::string_view(objects.NameOfType(objects.TypeOf(node))) == "hamt_array_node") {
    for (int i = 0; i < kArrayNodeChildren && value == nullptr; ++i) {
      if (const void* child = FieldAt(node, header + i * kWord)) value = ValueIn(child, layout);
    }
    return value;
  }
  // Bitmap and collision nodes have a size, a bitmap or a hash, and then keys and values by turns.
  // The value of a null key is a further node.
  const auto size = FieldAt<int64_t>(node, header);
  for (int i = 0; i < size && value == nullptr; i += 2) {
    const void* key = FieldAt(node, header + (2 + i) * kWord);
    const void* item = FieldAt(node, header + (3 + i) * kWord);
    if (key == variable.load(std::memory_order_relaxed)) return item;
    if (key == nullptr && item != nullptr) value = ValueIn(item, layout);
  }
  return value;
}

}  // namespace

ScopeId OfPythonContext() {
  if (variable.load(std::memory_order_relaxed) == nullptr) return kNoScope;
  const python::RuntimeInUse runtime;
  const void* context = ContextOfThisThread(runtime.get());
  if (context == nullptr) return kNoScope;
  const python::Layout& layout = *runtime.get()->layout;
  const int header = 16 + layout.header_extra();
  // A context holds the previous context and then its map, which starts with its root node.
  const void* map = FieldAt(context, header + 8);
  const void* value = map != nullptr ? ValueIn(FieldAt(map, header), layout) : nullptr;
  if (value == nullptr) return kNoScope;
  const std::string_view bytes = python::Objects(layout).Bytes(value);
  return std::min<ScopeId>(FieldAt<uint16_t>(bytes.data(), 0), kLastScope);
}

// Makes the recorder read scopes from the ContextVar `wanted`. `context` must be the calling
// thread's Context, and tests the layout. Returns 0 if that fails or a variable is already set.
TRUEPEAK_EXPORT int truepeak_scope_follow(const void* wanted, const void* context) {
  const python::RuntimeInUse runtime;
  const void* none = nullptr;
  return ContextOfThisThread(runtime.get()) == context &&
                 variable.compare_exchange_strong(none, wanted)
             ? 1
             : 0;
}

}  // namespace truepeak::scopes

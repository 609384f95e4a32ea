#include "interpose/frameworks/tensorflow/tensorflow_ops.h"

#include <atomic>

#include "interpose/loader/symbols.h"
#include "interpose/stacks/context.h"

namespace truepeak::stacks {
namespace {

// The start of tsl::profiler::MemoryDebugAnnotation, which TensorFlow fills in for its own profiler
// whether or not that runs. The name is a string_view, or in older versions a C string.
union Annotation {
  struct {
    size_t size;
    const char* data;
  } view;
  const char* text;
};

using GetAnnotation = const Annotation*();

GetAnnotation* FindGetter() {
  static constinit std::atomic<GetAnnotation*> getter = nullptr;
  static constinit std::atomic<bool> searched = false;
  if (!searched && !searched.exchange(true)) {
    getter = reinterpret_cast<GetAnnotation*>(FindInLoadedLibrary(
        "libtensorflow_framework.so.2",
        "_ZN3tsl8profiler27ScopedMemoryDebugAnnotation27ThreadMemoryDebugAnnotationEv"));
  }
  return getter;
}

}  // namespace

std::string_view CurrentOperation() {
  constexpr size_t kLowestAddress = 64 << 10;
  GetAnnotation* getter = FindGetter();
  const Annotation* annotation = getter != nullptr ? getter() : nullptr;
  if (annotation == nullptr || annotation->view.size == 0) return context.operation;
  if (annotation->view.size >= kLowestAddress) return annotation->text;
  return {annotation->view.data, annotation->view.size};
}

}  // namespace truepeak::stacks

#include "interpose/frameworks/tensorflow/tensorflow_ops.h"

#include "interpose/frameworks/pointer_check.h"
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

void* FindInTensorFlow(const char* name) {
  return FindInLoadedLibrary("libtensorflow_framework.so.2", name);
}

constinit Optional<const Annotation*(), FindInTensorFlow> get_annotation(
    "_ZN3tsl8profiler27ScopedMemoryDebugAnnotation27ThreadMemoryDebugAnnotationEv");

}  // namespace

std::string_view CurrentOperation() {
  constexpr size_t kLowestAddress = 64 << 10;
  auto* getter = get_annotation.get();
  const Annotation* annotation = getter != nullptr ? getter() : nullptr;
  if (annotation == nullptr || annotation->view.size == 0) return context.operation;
  const bool is_c_string = annotation->view.size >= kLowestAddress;
  const char* name = is_c_string ? annotation->text : annotation->view.data;
  static constinit PointerCheck check("TensorFlow's MemoryDebugAnnotation",
                                      "stacks do not name TensorFlow's ops");
  // Check the aligned word around the first byte, since an unaligned read could leave the page.
  if (!check.Passes(name - reinterpret_cast<uintptr_t>(name) % sizeof name))
    return context.operation;
  return is_c_string ? name : std::string_view(name, annotation->view.size);
}

}  // namespace truepeak::stacks

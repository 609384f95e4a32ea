#include "analysis/explain/hand_over.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "analysis/symbols/libraries.h"

namespace truepeak {
namespace {

std::string_view PackageOfFrame(const StackFrame& frame) {
  return frame.kind == trace::PYTHON_CALL ? PackageOf(frame.file) : "";
}

bool IsOfAFramework(const StackFrame* frame) {
  return frame->kind == trace::LAYER_LABEL || frame->kind == trace::OPERATION_LABEL ||
         IsFrameworkPackage(PackageOfFrame(*frame)) || IsTorchAllocator(frame->binary);
}

std::string_view LastWordOf(std::string_view name) { return name.substr(name.rfind('.') + 1); }

}  // namespace

bool IsLayerMethod(const StackFrame& frame) {
  const std::string_view word = LastWordOf(frame.name);
  // A function that is nested in another, as a decorator's is, belongs to no class.
  return frame.kind == trace::PYTHON_CALL && (word == "forward" || word == "call") &&
         !absl::StrContains(frame.name, "<locals>." + std::string(word));
}

bool HandsOver(std::span<const StackFrame* const> frames) {
  const auto between = std::ranges::find_if(frames, [](const StackFrame* frame) {
    const std::string_view package = PackageOfFrame(*frame);
    return !package.empty() && !IsFrameworkPackage(package);
  });
  return std::any_of(between, frames.end(), IsOfAFramework);
}

std::string PublicFunctionIn(std::span<const StackFrame* const> frames) {
  std::string_view found;
  bool is_innermost = true;
  for (size_t i = frames.size(); i-- > 0 && frames[i]->kind != trace::LAYER_LABEL;) {
    const StackFrame& frame = *frames[i];
    if (IsLayerMethod(frame)) {
      const bool is_standard = absl::StrContains(frame.file, "/torch/nn/modules/") ||
                               absl::StrContains(frame.file, "/keras/src/layers/");
      return is_standard ? "" : std::string(found);
    }
    if (!found.empty() || PackageOfFrame(frame).empty()) continue;
    // A nested function that allocates works for the function around it. Further out, a nested
    // function is usually a decorator's wrapper.
    std::string_view name = frame.name;
    if (is_innermost) name = name.substr(0, name.find(".<locals>"));
    is_innermost = false;
    if (name.find('<') == name.npos && !LastWordOf(name).starts_with('_')) found = name;
  }
  return std::string(found);
}

}  // namespace truepeak

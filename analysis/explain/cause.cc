#include "analysis/explain/cause.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/fixed_string.h"

namespace truepeak {
namespace {

bool IsOptimizerStep(const StackFrame& frame) {
  return (frame.file.ends_with("/torch/optim/optimizer.py") && frame.name.ends_with("wrapper")) ||
         (frame.file.ends_with("/optimizers/base_optimizer.py") && frame.name.ends_with("apply"));
}

// Whether the frame leads from an optimizer into its closure, which computes the loss and is not
// the optimizer's work. The test of the name is for runs whose source files could not be read.
bool LeavesOptimizer(const StackFrame& frame) {
  return frame.calls_closure ||
         (frame.kind == trace::PYTHON_CALL && frame.name.ends_with("closure"));
}

// Whether a library function's name helps a reader: not an address, std:: or an allocator.
bool IsTelling(const StackFrame& frame) {
  const std::string name = absl::AsciiStrToLower(frame.name);
  return !name.starts_with("0x") && !name.starts_with("std::") &&
         !name.starts_with("operator new") && !absl::StrContains(name, "alloc");
}

// Scores a frame as the one to show for its stack. CauseOf takes the innermost with the top score.
int Merit(const StackFrame& frame, bool library_frames) {
  if (!frame.is_code()) return 0;
  if (frame.line != 0 && (!frame.library || library_frames)) return 5;
  if (frame.kind == trace::PYTHON_CALL) return 4;
  if (!frame.library) return 3;
  return IsTelling(frame) ? 2 : 1;
}

}  // namespace

std::string StackFrame::Location() const {
  if (file.empty()) return std::string(Basename(binary));
  return absl::StrCat(std::string(Basename(file)), ":", line);
}

std::string StackFrame::Title() const {
  if (is_code()) return absl::StrCat(Location(), Location().empty() ? "" : " ", name);
  if (kind == trace::SCOPE_LABEL) return "scope " + name;
  return kind == trace::LAYER_LABEL ? "layer " + name : name;
}

std::string Cause::Label(const char* if_empty) const {
  std::vector<std::string> parts = {layer, operation, pass};
  if (place != nullptr) parts.insert(parts.begin(), {place->Location(), place->name});
  std::erase(parts, "");
  return parts.empty() ? if_empty : absl::StrJoin(parts, "  ");
}

Cause CauseOf(std::span<const StackFrame* const> frames, bool library_frames) {
  Cause cause;
  int best_merit = 1;
  for (const StackFrame* frame : frames) {
    if (const int merit = Merit(*frame, library_frames); merit >= best_merit) {
      cause.place = frame;
      best_merit = merit;
    }
    if (frame->kind == trace::SCOPE_LABEL) {
      absl::StrAppend(&cause.scope, cause.scope.empty() ? "" : "/", frame->name);
    } else if (frame->kind == trace::OPERATION_LABEL) {
      cause.operation = frame->name;
    } else if (frame->kind == trace::BACKWARD_LABEL) {
      cause.pass = "backward";
    } else if (frame->kind == trace::LAYER_LABEL) {
      cause.layer = frame->name;
      // A checkpointed layer runs again in the backward pass.
      if (cause.pass != "backward") cause.pass = "forward";
    } else if (IsOptimizerStep(*frame)) {
      cause.pass = "optimizer";
    } else if (cause.pass == "optimizer" && LeavesOptimizer(*frame)) {
      cause.pass.clear();
    }
  }
  // With no user or Python frame, as on a framework's own threads, the operation says more alone.
  if (!cause.operation.empty() && best_merit < 3) cause.place = nullptr;
  return cause;
}

}  // namespace truepeak

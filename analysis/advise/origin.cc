#include "analysis/advise/origin.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace truepeak::advice {
namespace {

bool IsIn(const StackFrame& frame, const char* path) { return absl::StrContains(frame.file, path); }

void FindList(Origin& origin) {
  const std::string& path = origin.layer;
  for (size_t at = 0; at < path.size();) {
    const size_t end = std::min(path.find('.', at), path.size());
    int position = 0;
    if (absl::SimpleAtoi(path.substr(at, end - at), &position) && position >= 0) {
      origin.list = path.substr(0, at == 0 ? 0 : at - 1);
      origin.position = position;
      origin.is_nested = end != path.size();
      return;
    }
    at = end + 1;
  }
}

void NoteTraits(const StackFrame& frame, JobTraits& traits) {
  if (IsIn(frame, "/transformers/trainer.py")) traits.framework = Framework::kHuggingFace;
  if (IsIn(frame, "/lightning/pytorch/loops/") || IsIn(frame, "/pytorch_lightning/loops/")) {
    traits.framework = Framework::kLightning;
  }
  traits.uses_pytorch |= IsIn(frame, "/torch/");
  traits.is_of_transformers |= IsIn(frame, "/transformers/modeling_layers.py");
  traits.is_sharded |= IsIn(frame, "/torch/distributed/fsdp/") || IsIn(frame, "/deepspeed/");
}

void NotePythonFrame(const StackFrame& frame, Origin& origin) {
  origin.is_loss |= IsIn(frame, "/transformers/loss/loss_utils.py") ||
                    (IsIn(frame, "/torch/nn/functional.py") && frame.name == "cross_entropy");
  origin.is_checkpointed |= IsIn(frame, "/torch/utils/checkpoint.py");
  if (IsIn(frame, "/torch/optim/adam.py") || IsIn(frame, "/torch/optim/adamw.py")) {
    origin.optimizer = Origin::kAdam;
  } else if (IsIn(frame, "/torch/optim/sgd.py")) {
    origin.optimizer = Origin::kSgd;
  }
}

Origin::Pass PassOf(const Cause& cause, bool is_loss) {
  if (cause.pass == "backward") return Origin::kBackward;
  if (cause.pass == "optimizer") return Origin::kOptimizer;
  return cause.pass == "forward" || is_loss ? Origin::kForward : Origin::kNoPass;
}

}  // namespace

const Origin* Origins::Of(StackId stack) {
  const auto [known, is_new] = origins_.try_emplace(stack);
  Origin& origin = known->second;
  if (!is_new) return &origin;

  const std::vector<const StackFrame*> frames = attribution_.AllFrames(stack);
  const StackFrame* innermost = nullptr;
  bool is_in_the_model = false;
  for (const StackFrame* frame : frames) {
    origin.may_be_a_cast |= absl::StrContains(frame->name, "autocast::cached_cast");
    if (frame->kind != trace::PYTHON_CALL) continue;
    innermost = frame;
    NoteTraits(*frame, traits_);
    NotePythonFrame(*frame, origin);
    if (IsIn(*frame, "/torch/_functorch/_aot_autograd/runtime_wrappers.py")) {
      traits_.is_compiled = origin.may_be_a_cast = true;
    }
    is_in_the_model |= IsIn(*frame, "/torch/nn/modules/module.py");
    if (!is_in_the_model && !frame->library) origin.caller = frame->Location();
  }
  const Cause cause = CauseOf(frames, /*library_frames=*/false);
  origin.pass = PassOf(cause, origin.is_loss);
  for (const StackFrame* frame : frames) {
    if (frame->kind != trace::LAYER_LABEL) continue;
    origin.is_in_a_child = !origin.layer.empty();
    origin.layer = frame->name;
  }
  FindList(origin);
  const std::string site = absl::StrCat(origin.pass, "\n", origin.layer, "\n",
                                        innermost != nullptr ? innermost->Location() : "");
  origin.site = sites_.try_emplace(site, sites_.size() + 1).first->second;
  return &origin;
}

}  // namespace truepeak::advice

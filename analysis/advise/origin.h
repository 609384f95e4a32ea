#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

#include "analysis/explain/attribution.h"

namespace truepeak::advice {

// What a block's stack tells about the work that the block is part of.
struct Origin {
  enum Pass : uint8_t { kNoPass, kForward, kBackward, kOptimizer };
  // kPerhapsAdam is for the blocks that a projection adds for an optimizer which never ran.
  enum Optimizer : uint8_t { kOtherOptimizer, kAdam, kSgd, kPerhapsAdam };

  // The same for a line, layer and pass in every step. A stack's id is not, since Python takes
  // other native paths once it has specialised a function.
  uint32_t site = 0;
  Pass pass = kNoPass;
  std::string layer{};
  // The layer is not the outermost module, which has only its class for a name.
  bool is_in_a_child = false;
  // For the layer transformer.h.3.mlp, the list is transformer.h and the position is 3. The
  // position is -1 for a layer that is in no list.
  std::string list{};
  int position = -1;
  // The layer is inside the list's member, and not that member itself.
  bool is_nested = false;
  // Part of a cross entropy.
  bool is_loss = false;
  // Made by autocast, or by compiled code, which does autocast's work itself.
  bool may_be_a_cast = false;
  bool is_checkpointed = false;
  // Only for the pass kOptimizer.
  Optimizer optimizer = kOtherOptimizer;
  // The user's line that called the model, as "train.py:30". Empty if there is none.
  std::string caller{};
};

enum class Framework : uint8_t { kPlain, kHuggingFace, kLightning };

// What all the stacks together tell about a job.
struct JobTraits {
  Framework framework = Framework::kPlain;
  bool uses_pytorch = false;
  // The layers are those of a model of Hugging Face's.
  bool is_of_transformers = false;
  bool is_compiled = false;
  bool is_sharded = false;
};

// Reads each of a process's stacks once. It owns the origins that blocks point to.
class Origins {
 public:
  Origins(const TraceFile& file, Symbols& symbols) : attribution_(file, symbols) {}

  const Origin* Of(StackId stack);

  // Of the stacks that have been read so far.
  const JobTraits& traits() const { return traits_; }

 private:
  Attribution attribution_;
  std::unordered_map<StackId, Origin> origins_;
  std::map<std::string, uint32_t> sites_;
  JobTraits traits_;
};

}  // namespace truepeak::advice

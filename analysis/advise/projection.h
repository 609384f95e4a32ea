#pragma once

#include <optional>

#include "analysis/advise/lifetimes.h"
#include "proto/trace.pb.h"

// A step that ran out of memory never reached its peak. These functions work out the whole step
// that it would have been. `cut` is the step as far as it got, and ends with the refused block.
namespace truepeak::advice {

// Takes the rest of the step from `model`, an earlier and whole step. The two steps' blocks are
// matched by their sites, which tells how much larger the batch was:
//
//   site           model   cut             result
//   mlp            10      15              15
//   head           40      60, refused     60
//   loss           40                      60, like the other block of 40
//   head's grad    25                      25, since it does not follow the batch
//
// With Batch::kOfTheModel no size changes. The result is then the model's batch on top of what the
// cut step began with, which for a model that is a first step includes the optimizer's state.
enum class Batch : uint8_t { kOfTheCut, kOfTheModel };
Lifetimes ProjectFromEarlierStep(const Lifetimes& cut, const Lifetimes& model, Batch batch);

struct FirstStepProjection {
  Lifetimes step;
  // The optimizer had not run, and no plan told of it, so it was taken for Adam.
  bool assumes_adam = false;
  // For a plain loop, whose first step does not show when it frees the old gradients: the step as
  // it is if that comes only after the forward pass.
  std::optional<Lifetimes> with_old_gradients{};
};

// For a job with no whole step: adds the backward pass, the gradients and the optimizer's state, as
// the second step would have them. It is a lower bound if the forward pass did not reach the loss.
// Without a plan, every weight is taken to be trained.
FirstStepProjection ProjectFirstStep(const Lifetimes& cut, const JobTraits& traits, bool on_device,
                                     const std::optional<trace::TrainingPlan>& plan = {});

}  // namespace truepeak::advice

#include "analysis/advise/changes.h"

#include <gtest/gtest.h>

#include "analysis/advise/projection.h"

namespace truepeak::advice {
namespace {

constexpr int64_t kUnit = 16 << 20;

const Origin kOfNothing;
const Origin kOfAdam{.site = 1, .pass = Origin::kOptimizer, .optimizer = Origin::kAdam};
const Origin kOfALayer{.site = 2, .pass = Origin::kForward};
const Origin kOfACast{.site = 3, .pass = Origin::kForward, .may_be_a_cast = true};
const Origin kOfTheLoss{.site = 4, .pass = Origin::kForward, .is_loss = true};
const Origin kOfAGradient{.site = 5, .pass = Origin::kBackward};

Lifetimes TrainingStep(std::vector<Block> blocks, Time end = 99) {
  Lifetimes step{.start = 10, .end = end, .blocks = std::move(blocks)};
  step.work = Lifetimes::kTraining;
  FindRounds(step);
  return step;
}

// Weights of 2 units. The peak, 2 + 8 + 2, is as the backward pass begins. The optimizer's is 7.
Lifetimes StepWithActivationsOf(int64_t units) {
  return TrainingStep({{1, kNever, 2 * kUnit, Role::kParameters, &kOfNothing},
                       {20, 40, units / 2 * kUnit, Role::kActivations, &kOfALayer},
                       {21, 40, units / 2 * kUnit, Role::kActivations, &kOfTheLoss},
                       {30, 60, 2 * kUnit, Role::kGradients, &kOfAGradient},
                       {50, 55, 3 * kUnit, Role::kTemporaries, &kOfAdam}});
}

TEST(AdviceChanges, ThePeakMovesToWhatAChangeLeavesAlone) {
  Lifetimes step = StepWithActivationsOf(8);
  EXPECT_EQ(step.Peak(), 12 * kUnit);
  SplitBatch(step, 1.0 / 16);
  EXPECT_EQ(step.Peak(), 7 * kUnit);
  FuseOptimizer(step);
  // The weights, the sum of gradients, the new gradient and the activations.
  EXPECT_EQ(step.Peak(), 6 * kUnit + kUnit / 2);
}

TEST(AdviceChanges, AWeightExplainsOnlyOneCastOfHalfItsSize) {
  Lifetimes step = TrainingStep({{1, kNever, 8 * kUnit, Role::kParameters, &kOfNothing},
                                 {20, 40, 4 * kUnit, Role::kActivations, &kOfACast},
                                 {21, 40, 4 * kUnit, Role::kActivations, &kOfACast}});
  SplitBatch(step, 0.5);
  EXPECT_EQ(step.Peak(), (8 + 4 + 2) * kUnit);
}

TEST(AdviceProjection, TheRestOfACutStepGrowsLikeItsStart) {
  const Lifetimes cut = TrainingStep({{1, kNever, 2 * kUnit, Role::kParameters, &kOfNothing},
                                      {15, kNever, 12 * kUnit, Role::kTemporaries, &kOfALayer}},
                                     /*end=*/15);
  const Lifetimes model = StepWithActivationsOf(8);
  EXPECT_EQ(ProjectFromEarlierStep(cut, model, Batch::kOfTheCut).Peak(),
            StepWithActivationsOf(24).Peak());
  EXPECT_EQ(ProjectFromEarlierStep(cut, model, Batch::kOfTheModel).Peak(), model.Peak());
}

TEST(AdviceProjection, AFirstStepGetsItsGradientsAndAdamsState) {
  const Lifetimes cut = TrainingStep({{1, kNever, 100 * kUnit, Role::kParameters, &kOfNothing},
                                      {15, kNever, kUnit, Role::kTemporaries, &kOfALayer}},
                                     /*end=*/15);
  const FirstStepProjection first =
      ProjectFirstStep(cut, {.framework = Framework::kHuggingFace}, /*on_device=*/true);
  EXPECT_EQ(first.step.Peak(), 500 * kUnit);
  EXPECT_TRUE(first.assumes_adam);
  EXPECT_TRUE(first.step.is_lower_bound);
}

TEST(AdviceProjection, APlanTellsWhatIsFrozenAndWhatTheOptimizerKeeps) {
  const Lifetimes cut = TrainingStep({{1, kNever, 100 * kUnit, Role::kParameters, &kOfNothing},
                                      {15, kNever, kUnit, Role::kTemporaries, &kOfALayer}},
                                     /*end=*/15);
  trace::TrainingPlan plan;
  plan.set_gradient_bytes(10 * kUnit);
  plan.set_knows_optimizers(true);
  plan.set_state_bytes(20 * kUnit);
  plan.set_scratch_bytes(10 * kUnit);
  const FirstStepProjection first =
      ProjectFirstStep(cut, {.framework = Framework::kHuggingFace}, /*on_device=*/true, plan);
  EXPECT_EQ(first.step.Peak(), 140 * kUnit);
  EXPECT_FALSE(first.assumes_adam);
}

TEST(AdviceLifetimes, ADatasetThatStaysOnTheCardDoesNotFollowTheBatch) {
  const Lifetimes step = TrainingStep({{1, kNever, 100 * kUnit, Role::kInputs, &kOfNothing},
                                       {12, kNever, kUnit, Role::kInputs, &kOfNothing}},
                                      /*end=*/15);
  EXPECT_FALSE(step.blocks[0].follows_batch);
  EXPECT_TRUE(step.blocks[1].follows_batch);
}

TEST(AdviceLifetimes, TheBatchSizeIsTheFirstDimensionOfTheLargestTensor) {
  EXPECT_EQ(BatchSizeIn("1, 64x512"), 64);
  EXPECT_EQ(BatchSizeIn("3x480x640, 3x512x512"), std::nullopt);
  EXPECT_EQ(BatchSizeIn("input_ids 8x256, labels 4x256"), 8);
  EXPECT_EQ(BatchSizeIn("32x3x96x96, 32"), 32);
  EXPECT_EQ(BatchSizeIn("x 5"), 5);
  EXPECT_EQ(BatchSizeIn(""), std::nullopt);
}

}  // namespace
}  // namespace truepeak::advice

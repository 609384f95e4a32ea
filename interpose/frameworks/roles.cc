#include "interpose/frameworks/roles.h"

#include <cstring>
#include <span>
#include <utility>

#include "interpose/recorder/event_writer.h"
#include "interpose/runtime/export.h"

namespace truepeak::pools {

void RecordRole(const void* block, uint32_t role) {
  if (block == nullptr) return;
  RecordEvent(EventMessage(field::Event::kBlockRole)
                  .Uint(field::BlockRole::kAddress, reinterpret_cast<uintptr_t>(block))
                  .Uint(field::BlockRole::kRole, role));
}

// The exports below are for python/truepeak/_recorder.py.

TRUEPEAK_EXPORT void truepeak_label_blocks(const void* const* blocks, int count, int role) {
  for (const void* block : std::span(blocks, count)) RecordRole(block, role);
}

TRUEPEAK_EXPORT int truepeak_set_role(int role) {
  return static_cast<int>(std::exchange(roles_of_thread.of_new_blocks, role));
}

TRUEPEAK_EXPORT void truepeak_batch(const char* shapes, int size) {
  constexpr size_t kMostBytes = 200;
  EventMessage batch(field::Event::kBatch);
  batch.Uint(field::Batch::kSize, size)
      .Text(field::Batch::kShapes, {shapes, strnlen(shapes, kMostBytes)});
  ++batch_count;
  RecordEvent(batch);
}

TRUEPEAK_EXPORT void truepeak_training_plan(uint64_t gradient_bytes, uint64_t knows_optimizers,
                                            uint64_t state_bytes, uint64_t scratch_bytes) {
  EventMessage plan(field::Event::kTrainingPlan);
  plan.Uint(field::TrainingPlan::kGradientBytes, gradient_bytes)
      .Uint(field::TrainingPlan::kKnowsOptimizers, knows_optimizers)
      .Uint(field::TrainingPlan::kStateBytes, state_bytes)
      .Uint(field::TrainingPlan::kScratchBytes, scratch_bytes);
  RecordEvent(plan);
}

}  // namespace truepeak::pools

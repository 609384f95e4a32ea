#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/advise/lifetimes.h"

// What each change to a program would do to the lifetimes of a step's blocks. A change leaves alone
// the steps that it does not apply to. Changes can be made one after another, in this file's order.
namespace truepeak::advice {

// For blocks that are no longer saved for a backward pass. A trace does not tell when they were
// last read, so each ends at the earliest that it could: when the next operation has made its
// result.
void EndAtNextUse(std::span<Block> forward, const std::function<bool(const Block&)>& is_unsaved);

// Saves nothing for a backward pass in an evaluation. The result is a lower bound.
void EvaluateWithoutGradients(Lifetimes& step);

// Frees one round's outputs, or the previous step's gradients, before the next forward pass.
// FreeOutputs returns the origin of the largest output, or null if there was none.
const Origin* FreeOutputs(Lifetimes& step);
void FreeGradients(Lifetimes& step);

// The layer whose output goes into a cross entropy, unless the two are checkpointed already.
std::optional<std::string> FindHead(const Lifetimes& step);
// Runs that layer and the loss on one chunk of the tokens at a time.
void ChunkLoss(Lifetimes& step, const std::string& head, int64_t chunks);

// Layers of a list or a Sequential, in groups that can be checkpointed or sharded.
struct RepeatedLayers {
  // The paths of the lists. A model that is itself a Sequential has the path "".
  std::vector<std::string> lists;
  // Above 1 for a flat Sequential, whose members are too small to be groups by themselves. Its
  // groups are those of checkpoint_sequential, which leaves the last group as it is.
  int group_size = 1;
  int group_count = 0;
  bool is_checkpointed = false;

  // A number for the block's group; nothing if it is in none.
  std::optional<int64_t> GroupOf(const Block& block) const;
};
std::optional<RepeatedLayers> FindRepeatedLayers(const Lifetimes& step);
void Checkpoint(Lifetimes& step, const RepeatedLayers& layers);

// Runs the step in several rounds, each on `share` of the batch.
void SplitBatch(Lifetimes& step, double share);
void SplitEvaluation(Lifetimes& step, double share);

// Drops the temporaries of Adam and SGD, whose fused kernels work in place.
void FuseOptimizer(Lifetimes& step);

// The weights that FSDP gathers at once.
struct ShardSizes {
  int64_t largest_group_bytes = 0;
  // Of the layers that are in no group.
  int64_t root_bytes = 0;
};
// Only gradients tell which layer a weight is of, so this needs a whole backward pass of a model
// that has few frozen weights.
std::optional<ShardSizes> FindShardSizes(const Lifetimes& step, const RepeatedLayers& layers);
void Shard(Lifetimes& step, const RepeatedLayers& layers, const ShardSizes& sizes, int64_t ranks);

}  // namespace truepeak::advice

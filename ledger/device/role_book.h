#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "ledger/device/slab_classifier.h"
#include "ledger/model/role.h"
#include "ledger/platform.h"

namespace truepeak {

// Decides the roles of the pools' blocks. Most come from labels, which say whose storage a block
// has turned out to be. A block without a label goes by its lifetime: it is temporary if it is made
// in a step and freed by the end of the next, and otherwise `other`.
//
//   event                           X             Y
//   step 0: X and Y are made        temporaries   temporaries
//   X is saved for backward         activations   temporaries
//   step 2 begins, Y is still live                other
//
// A role only ever rises, and its last value holds for the block's whole life. So a replay that
// knows the last values from an earlier replay gives each block its role from the start.
class RoleBook {
 public:
  using BlockId = SlabClassifier::BlockId;
  // Each block's id, by its address.
  using Blocks = HashMap<uint64_t, BlockId>;

  // `roles` has the last values that are known, by id, and is kept up to date.
  void KeepIn(std::vector<Role>& roles) { kept_ = &roles; }

  // `given` is what the block's own event says.
  Role OfNewBlock(BlockId id, uint64_t address, Role given) {
    if (kept_ != nullptr && id < kept_->size()) given = std::max(given, (*kept_)[id]);
    if (given != Role::kUnknown || !has_labels_ || !is_in_a_step_) return given;
    of_this_step_[address] = id;
    return Role::kTemporaries;
  }

  // Lifetime alone would call activations temporary, so it counts only in a process with labels.
  void OnLabel() { has_labels_ = true; }

  // The role of a block that had `role`, after a label.
  Role Labelled(BlockId id, Role role, Role label) {
    // What the backward pass needs, but the forward pass did not make, came with the batch.
    if (label == Role::kActivations && id < first_after_batch_) {
      label = role == Role::kOther ? Role::kOther : Role::kInputs;
    }
    if (label <= role) return role;
    if (kept_ != nullptr) GrownTo(id, *kept_) = label;
    return label;
  }

  void OnBatch(BlockId next_id) { first_after_batch_ = next_id; }
  void OnStepEnd() { is_in_a_step_ = false; }

  // Returns the blocks that were made as temporaries in the step before the last. Most have ended.
  const Blocks& OnStepBegin() {
    is_in_a_step_ = true;
    first_after_batch_ = 0;
    std::swap(older_, of_last_step_);
    std::swap(of_last_step_, of_this_step_);
    of_this_step_.clear();
    return older_;
  }

 private:
  std::vector<Role>* kept_ = nullptr;
  bool has_labels_ = false;
  bool is_in_a_step_ = false;
  BlockId first_after_batch_ = 0;
  Blocks of_this_step_;
  Blocks of_last_step_;
  Blocks older_;
};

}  // namespace truepeak

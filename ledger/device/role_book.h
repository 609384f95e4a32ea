#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ledger/device/slab_classifier.h"
#include "ledger/model/role.h"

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
// A block's last role holds for its whole life. So a replay that knows the last roles from an
// earlier replay gives each block its role from the start.
class RoleBook {
 public:
  using BlockId = SlabClassifier::BlockId;

  // `roles` has the last roles that are known, by id, and is kept up to date.
  void KeepIn(std::vector<Role>& roles) { kept_ = &roles; }

  // `given` is what the block's own event says.
  Role OfNewBlock(BlockId id, Role given) const {
    if (Kept(id) != Role::kUnknown) return Kept(id);
    return given == Role::kUnknown && has_labels_ && is_in_a_step_ ? Role::kTemporaries : given;
  }

  // Lifetime alone would call activations temporary, so it counts only in a process with labels.
  void OnLabel() { has_labels_ = true; }

  // The role of a block that had `role`, after a label. See BlockRole in trace.proto.
  Role Labelled(BlockId id, Role role, Role label) {
    // What the backward pass needs, but the forward pass did not make, came with the batch.
    if (label == Role::kActivations && id < first_after_batch_) {
      label = role == Role::kOther ? Role::kOther : Role::kInputs;
    }
    const bool takes_back = label == Role::kUnknown && Kept(id) == Role::kUnknown;
    if (takes_back) label = Role::kTemporaries;
    if (label <= role && !takes_back) return role;
    if (kept_ != nullptr) GrownTo(id, *kept_) = label;
    return label;
  }

  void OnBatch(BlockId next_id) { first_after_batch_ = next_id; }
  void OnStepEnd() { is_in_a_step_ = false; }

  // Returns the id below which a block that is still live is no temporary, or 0 if the blocks are
  // not to be searched now. A search is put off until enough blocks have been made to pay for it.
  BlockId OnStepBegin(BlockId next_id, size_t live_count) {
    constexpr size_t kSearchedForEachNew = 16;
    is_in_a_step_ = true;
    first_after_batch_ = 0;
    const BlockId first_of_last_step = std::exchange(first_of_step_, next_id);
    if (!has_labels_ || (next_id - searched_at_ + 1) * kSearchedForEachNew < live_count) return 0;
    searched_at_ = next_id;
    return first_of_last_step;
  }

 private:
  Role Kept(BlockId id) const {
    return kept_ != nullptr && id < kept_->size() ? (*kept_)[id] : Role::kUnknown;
  }

  std::vector<Role>* kept_ = nullptr;
  bool has_labels_ = false;
  bool is_in_a_step_ = false;
  BlockId first_after_batch_ = 0;
  BlockId first_of_step_ = 0;
  BlockId searched_at_ = 0;
};

}  // namespace truepeak

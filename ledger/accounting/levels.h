#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "ledger/accounting/scope_levels.h"
#include "ledger/device/slab_classifier.h"
#include "ledger/model/holdings.h"
#include "ledger/model/memory_listener.h"

namespace truepeak {

// The present value of each of a process's series. Listeners hear of every change.
class Levels {
 public:
  explicit Levels(std::vector<MemoryListener*> listeners)
      : listeners_(std::move(listeners)), bytes_(kHostSeriesCount) {}

  int64_t Of(Series series) const { return series < bytes_.size() ? bytes_[series] : 0; }

  void Set(Series series, int64_t bytes) {
    SetTotal(series, bytes);
    if (scopes_ != nullptr) scopes_->Settle(series, bytes);
  }

  // Sets a level without dividing it among scopes, for when its holders are unknown.
  void SetTotal(Series series, int64_t bytes) {
    GrownTo(series, bytes_) = bytes;
    for (MemoryListener* listener : listeners_) listener->OnLevel(series, bytes);
  }

  void Change(Series series, int64_t change) { Set(series, Of(series) + change); }

  // Says which stack a change belongs to. Call before each change of a series that is not sampled.
  void Hold(Series series, const Holding& change) {
    if (holdings_ != nullptr) holdings_->Add(series, change);
    if (scopes_ != nullptr) scopes_->Hold(series, change);
  }

  void Change(Series series, const Holding& change) {
    Hold(series, change);
    Change(series, change.bytes);
  }

  // Makes the change only if it `counts`, which depends on whether `block` is a slab.
  void ChangeIf(bool counts, SlabClassifier::BlockId block, Series series, const Holding& change) {
    for (VerdictListener* listener : verdicts_)
      listener->OnDependentChange(block, series, change, counts);
    if (counts) Change(series, change);
  }

  // Corrects a series when `block`, which was counted as an ordinary block, turns out to be a slab.
  void Revise(SlabClassifier::BlockId block, Series series, const Holding& correction) {
    for (VerdictListener* listener : verdicts_) listener->OnRevision(block, series, correction);
    Change(series, correction);
  }

  // Moves a block, which is all of `held`, to another role.
  void ChangeRole(SlabClassifier::BlockId block, Series series, Holding held, Role role) {
    for (VerdictListener* listener : verdicts_) listener->OnNewRole(block, series, held, role);
    if (holdings_ == nullptr) return;
    holdings_->Add(series, held.Negated());
    held.role = role;
    holdings_->Add(series, held);
  }

  void Fail(Series series, uint64_t size_bytes) {
    for (MemoryListener* listener : listeners_) listener->OnFailure(series, size_bytes);
  }

  // Whether Hold is needed for a rise that the same event takes back.
  bool WantsPassingHolders() const {
    return (holdings_ != nullptr && holdings_->wants_passing_holders()) ||
           (scopes_ != nullptr && scopes_->has_scopes());
  }

  void KeepHoldingsIn(HoldingListener& holdings) { holdings_ = &holdings; }
  void DivideAmong(ScopeLevels& scopes) { scopes_ = &scopes; }
  void TellVerdictsTo(VerdictListener& listener) { verdicts_.push_back(&listener); }

  void ClearAll() {
    for (Series series = 0; series < bytes_.size(); ++series) {
      if (bytes_[series] != 0) SetTotal(series, 0);
    }
  }

  const std::vector<MemoryListener*>& listeners() const { return listeners_; }

 private:
  std::vector<MemoryListener*> listeners_;
  std::vector<int64_t> bytes_;
  HoldingListener* holdings_ = nullptr;
  ScopeLevels* scopes_ = nullptr;
  std::vector<VerdictListener*> verdicts_;
};

}  // namespace truepeak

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

  // For a level whose holders have not been told.
  void SetTotal(Series series, int64_t bytes) {
    if (series >= bytes_.size()) bytes_.resize(series + 1);
    bytes_[series] = bytes;
    for (MemoryListener* listener : listeners_) listener->OnLevel(series, bytes);
  }

  void Change(Series series, int64_t change) { Set(series, Of(series) + change); }

  // Says whose a change is. Every change of an exact series is told here before it is made.
  void Hold(Series series, const Holding& change) {
    if (holdings_ != nullptr) holdings_->Add(series, change);
    if (scopes_ != nullptr) scopes_->Hold(series, change);
  }

  // Both at once.
  void Change(Series series, const Holding& change) {
    Hold(series, change);
    Change(series, change.bytes);
  }

  // For a change that counts, or not, according to a block's verdict.
  void ChangeIf(bool counts, SlabClassifier::BlockId block, Series series, const Holding& change) {
    for (VerdictListener* listener : verdicts_)
      listener->OnDependentChange(block, series, change, counts);
    if (counts) Change(series, change);
  }

  // For when that verdict is overturned.
  void Revise(SlabClassifier::BlockId block, Series series, const Holding& correction) {
    for (VerdictListener* listener : verdicts_) listener->OnRevision(block, series, correction);
    Change(series, correction);
  }

  void Fail(Series series, uint64_t size_bytes) {
    for (MemoryListener* listener : listeners_) listener->OnFailure(series, size_bytes);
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

#pragma once

#include <array>
#include <cstdint>
#include <map>

#include "ledger/device/slab_classifier.h"

namespace truepeak::accounting {

// What the pools' peaks in the last step were made of, for `allocated` and `host.tensors`. A block
// that gets its role after a peak is moved there in hindsight, if it was made before the peak.
class RolePeaks : public VerdictListener {
 public:
  using Bytes = std::array<int64_t, kRoleNames.size()>;

  struct Peak {
    Bytes by_role{};
    int64_t bytes = 0;
    // Blocks with lower ids had been made by then.
    SlabClassifier::BlockId next_block = 0;
  };
  struct Track {
    Peak now;
    Peak of_interval;
    Peak of_last_step;
  };

  void OnDependentChange(SlabClassifier::BlockId block, Series series, const Holding& change,
                         bool counts) override {
    if (counts) Change(block, series, change);
  }
  void OnRevision(SlabClassifier::BlockId block, Series series,
                  const Holding& correction) override {
    Change(block, series, correction);
  }
  void OnNewRole(SlabClassifier::BlockId block, Series series, const Holding& held,
                 Role role) override;

  void EndInterval(bool was_a_step);

  const std::map<Series, Track>& tracks() const { return tracks_; }

 private:
  void Change(SlabClassifier::BlockId block, Series series, const Holding& change);

  std::map<Series, Track> tracks_;
};

}  // namespace truepeak::accounting

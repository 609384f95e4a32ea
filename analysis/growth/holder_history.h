#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <vector>

#include "analysis/report.h"

// What is needed to follow single holders from one step's end to another's.
namespace truepeak {

// At most `most` of `ends`, evenly spaced, with the first and the last. Of a summary, only those
// whose holders it has kept.
std::vector<StepEnd> EndsToSnapshot(const ProcessReport& process, std::span<const StepEnd> ends,
                                    size_t most);

// The changes of one holder's bytes.
class HolderHistory {
 public:
  void Add(int64_t change_bytes) {
    net_bytes_ += change_bytes;
    largest_gain_bytes_ = std::max(largest_gain_bytes_, change_bytes);
    largest_loss_bytes_ = std::max(largest_loss_bytes_, -change_bytes);
  }

  int64_t net_bytes() const { return net_bytes_; }

  // Whether it goes up and down by about as much as it changes in all, as the last batch does when
  // batches have random sizes.
  bool OnlyVaries() const {
    const int64_t against_bytes = net_bytes_ > 0 ? largest_loss_bytes_ : largest_gain_bytes_;
    return std::abs(net_bytes_) < 2 * against_bytes;
  }

 private:
  int64_t net_bytes_ = 0;
  int64_t largest_gain_bytes_ = 0;
  int64_t largest_loss_bytes_ = 0;
};

}  // namespace truepeak

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <vector>

#include "analysis/model/report.h"

// Tools to follow a single holder (a stack or a source line) from one step's end to the next.
namespace truepeak {

// At most `most` of `ends`, evenly spaced, with the first and the last. For a summary trace, it
// picks only ends whose holders the trace has kept.
std::vector<StepEnd> EndsToSnapshot(const ProcessReport& process, std::span<const StepEnd> ends,
                                    size_t most);

class HolderHistory {
 public:
  // `position` numbers the step end at which the change was seen. It must not decrease.
  void Add(size_t position, int64_t change_bytes) {
    if (change_count_++ > 0) longest_gap_ = std::max(longest_gap_, position - last_position_);
    last_position_ = position;
    net_bytes_ += change_bytes;
    largest_gain_bytes_ = std::max(largest_gain_bytes_, change_bytes);
    largest_loss_bytes_ = std::max(largest_loss_bytes_, -change_bytes);
  }

  int64_t net_bytes() const { return net_bytes_; }

  size_t change_count() const { return change_count_; }
  size_t last_position() const { return last_position_; }

  // Whether the holder rose steadily, and has since been still for three times its longest pause.
  bool HasStopped(size_t end_position) const {
    return change_count_ >= 3 && largest_loss_bytes_ == 0 && longest_gap_ <= 2 &&
           end_position - last_position_ >= 3 * longest_gap_;
  }

  // Whether the holder's ups and downs are about as large as its net change, as with the last batch
  // when batches have random sizes.
  bool OnlyVaries() const {
    const int64_t against_bytes = net_bytes_ > 0 ? largest_loss_bytes_ : largest_gain_bytes_;
    const int64_t largest_bytes = std::max(largest_gain_bytes_, largest_loss_bytes_);
    return against_bytes > 0 && std::abs(net_bytes_) < std::max(2 * against_bytes, largest_bytes);
  }

 private:
  size_t change_count_ = 0;
  size_t last_position_ = 0;
  size_t longest_gap_ = 0;
  int64_t net_bytes_ = 0;
  int64_t largest_gain_bytes_ = 0;
  int64_t largest_loss_bytes_ = 0;
};

}  // namespace truepeak

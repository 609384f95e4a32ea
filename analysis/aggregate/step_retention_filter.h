#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/model/report.h"

namespace truepeak {

// Spares a summary's replay from storing most steps, which would cost more than all the rest of it.
// It lets through every landmark (see analysis/aggregate/step_retention.h), the warm-up and the
// step after it, the highest since then, and a few others.
class StepRetentionFilter {
 public:
  StepRetentionFilter(uint64_t warmup_steps, std::optional<uint64_t> named_index)
      : warmup_steps_(warmup_steps), named_index_(named_index) {}

  // Call it for each step in turn. Whether this one may take the place of the one before.
  bool Supersedes(const Interval& interval, const StepFacts& step, bool has_failures);

 private:
  uint64_t warmup_steps_;
  std::optional<uint64_t> named_index_;
  // Of the step before.
  std::string phase_;
  bool asynchronous_ = false;
  bool is_needed_ = true;
  // A bit for each place among its entries, at which it is the highest so far.
  uint64_t records_ = 0;
  // By place: the highest since the phase last changed or the warm-up ended.
  std::vector<int64_t> highest_;
};

}  // namespace truepeak

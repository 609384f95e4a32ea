#include "analysis/aggregate/step_retention_filter.h"

#include <utility>

namespace truepeak {

bool StepRetentionFilter::Supersedes(const Interval& interval, const StepFacts& step,
                                     bool has_failures) {
  const bool starts_anew = step.phase != phase_ || step.index <= warmup_steps_;
  if (starts_anew) {
    phase_ = step.phase;
    highest_.clear();
  }
  bool is_needed = highest_.size() != interval.entries.size() || starts_anew || step.partial ||
                   has_failures || step.index == named_index_;
  is_needed |= std::exchange(asynchronous_, step.asynchronous) != step.asynchronous;
  highest_.resize(interval.entries.size(), INT64_MIN);
  uint64_t records = 0;
  for (size_t place = 0; place < highest_.size(); ++place) {
    const int64_t bytes = interval.entries[place].figures.peak;
    if (bytes <= highest_[place]) continue;
    highest_[place] = bytes;
    if (place < 64) {
      records |= uint64_t{1} << place;
    } else {
      is_needed = true;
    }
  }
  const bool beats_its_records = (std::exchange(records_, records) & ~records) == 0;
  const bool was_needed = std::exchange(is_needed_, is_needed);
  return beats_its_records && !was_needed && !starts_anew && !step.partial;
}

}  // namespace truepeak

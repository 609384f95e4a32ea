#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "ledger/platform.h"

namespace truepeak {

// Decides which samples and batches are copied into a summary trace. The byte counts in a sample
// that is not copied still reach the summary, as LEVEL records.
class SummaryFilter {
 public:
  bool Passes(const trace::Event& event) {
    switch (event.kind_case()) {
      case trace::Event::kSample:
        return IsDue(event.sample().time_ns());
      case trace::Event::kDeviceSample:
        return event.device_sample().has_total_bytes() &&
               IsNew(totals_, event.device_sample().ordinal(), event.device_sample().total_bytes());
      case trace::Event::kTorchSample:
        return IsNew(retries_, event.torch_sample().ordinal(),
                     event.torch_sample().allocation_retries());
      case trace::Event::kBatch:
        return true;
      default:
        return false;
    }
  }

 private:
  using ByDevice = std::map<uint32_t, std::optional<uint64_t>>;

  static bool IsNew(ByDevice& known, uint32_t ordinal, uint64_t value) {
    return std::exchange(known[ordinal], value) != value;
  }

  // A reader converts ticks to nanoseconds from the Samples so far, so more are kept early on.
  bool IsDue(uint64_t time_ns) {
    constexpr uint64_t kLongestGapNs = 10'000'000'000;
    if (time_ns < due_ns_) return false;
    if (first_ns_ == 0) first_ns_ = time_ns;
    due_ns_ = time_ns + std::min((time_ns - first_ns_) / 2, kLongestGapNs);
    return true;
  }

  uint64_t first_ns_ = 0;
  uint64_t due_ns_ = 0;
  ByDevice totals_;
  ByDevice retries_;
};

}  // namespace truepeak

#pragma once

#include "driver.h"

namespace cuda_programs {

inline constexpr int kDeviceCount = 2;

// A truepeak step and a ledger window over the same calls. At its end it prints the ledger's
// figures as a line of JSON, shaped like a step of `truepeak report --format json`, with the
// number of waits since the program began and, as "live", what the recorder says of the step.
// No other thread may be calling the driver when a step begins or ends.
class Step {
 public:
  Step(const Ledger& ledger, const char* phase);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step();

 private:
  Ledger ledger_;
  const char* phase_;
};

}  // namespace cuda_programs

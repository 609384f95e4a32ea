#pragma once

#include <cstdint>
#include <string>

#include "analysis/follow/job_snapshot.h"

namespace truepeak {

// In Prometheus's text format. docs/serve.md lists the metrics.
std::string FormatMetrics(const JobSnapshot& job, uint64_t now_ns);

}  // namespace truepeak

#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analysis/model/report.h"

namespace truepeak {

// From this time on, until the next point, the series had this level.
struct CurvePoint {
  uint64_t time_ns = 0;
  int64_t bytes = 0;

  bool operator==(const CurvePoint&) const = default;
};

using Curve = std::vector<CurvePoint>;

// Each series of a process over time, thinned so that no spike is dropped: of every `bucket_ns`
// from the process's start it keeps the highest, the lowest and the last level, at their own times.
// With a `span`, buckets count from its start, where each curve begins at the level it had then.
std::map<Series, Curve> TraceCurves(const ProcessReport& process, uint64_t bucket_ns,
                                    TimeRange span = {});

// Thins a curve further by the same rule, with buckets that count from `start_ns`.
Curve Thin(const Curve& curve, uint64_t start_ns, uint64_t bucket_ns);

}  // namespace truepeak

#pragma once

#include "analysis/job/parallel_runner.h"
#include "analysis/model/report.h"

namespace truepeak {

// Measures a series' growth again, without the holders that cannot be leaking. What is left is
// still a net rise, so a holder that only takes over another's blocks adds nothing.
//
//   MiB at the end of each step
//   a leak          1  2  3  4  5  6  7  8
//   the last batch  8 14  9 15 10 12  9 13     goes up and down
//   a cache         3  6  9 12 12 12 12 12     has stopped
//   a checkpoint    0  0  0  0  0 30 30 30     changed once
//   the series     12 22 21 31 27 60 58 63     without those three, 1 a step
//
// A process is replayed once more if one of its series grows or moves irregularly.
void FilterGrowthByHolders(Report& report, const ParallelRunner& runner);

}  // namespace truepeak

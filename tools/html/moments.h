#pragma once

#include <string>
#include <vector>

#include "analysis/model/report.h"

namespace truepeak::html {

// The peak of one series in a step, or in an interval outside steps.
struct WantedPeak {
  Series series = 0;
  const Interval* interval = nullptr;
  // The step's position among the process's steps, or the interval's name.
  std::string place;
};

// The peaks whose holders the page should have, most important first: the process's overall peak,
// the peaks outside steps, the last step and each phase's highest step. Then the highest remaining
// steps alternate with evenly spaced steps. The series take turns, and sampled series are skipped.
std::vector<WantedPeak> RankPeaks(const ProcessReport& process,
                                  const std::vector<const Step*>& steps,
                                  const std::vector<Series>& series, size_t max_count);

}  // namespace truepeak::html

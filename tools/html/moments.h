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

// The peaks whose holders are worth a place in the page, best first: the process's overall peak,
// the peaks outside steps, the last step and each phase's highest, and then alternately the highest
// of the other steps and an even spread of them. The series take turns; sampled series have no
// holders.
std::vector<WantedPeak> RankPeaks(const ProcessReport& process,
                                  const std::vector<const Step*>& steps,
                                  const std::vector<Series>& series, size_t max_count);

}  // namespace truepeak::html

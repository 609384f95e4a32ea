#include "tools/html/moments.h"

#include <algorithm>
#include <bit>
#include <set>

#include "analysis/model/statistics.h"

namespace truepeak::html {
namespace {

using Steps = std::vector<const Step*>;

// Reorders the steps so that every prefix of the result is spread evenly over them.
Steps CoarseToFine(const Steps& steps) {
  Steps order = {steps.front()};
  for (size_t stride = std::bit_floor(steps.size()); stride > 0; stride /= 2) {
    for (size_t i = stride; i < steps.size(); i += 2 * stride) order.push_back(steps[i]);
  }
  return order;
}

// The steps in the order that RankPeaks describes. A step may appear more than once.
Steps RankSteps(const Steps& steps, Series series) {
  constexpr size_t kMaxPhases = 16;
  if (steps.empty()) return {};
  Steps highest = steps;
  std::ranges::stable_sort(highest, std::greater(),
                           [series](const Step* step) { return step->Of(series).peak; });
  Steps order = {steps.back()};
  std::set<std::string_view> phases;
  for (const Step* step : highest) {
    if (phases.size() < kMaxPhases && phases.insert(step->phase).second) order.push_back(step);
  }
  const Steps spread = CoarseToFine(steps);
  for (size_t i = 0; i < steps.size(); ++i) order.insert(order.end(), {highest[i], spread[i]});
  return order;
}

std::vector<WantedPeak> RankOneSeries(const ProcessReport& process, const Steps& steps,
                                      Series series, size_t max_count) {
  std::vector<WantedPeak> peaks;
  std::set<const Interval*> seen;
  const auto add = [&](const Interval& interval, std::string place) {
    if (seen.insert(&interval).second) peaks.push_back({series, &interval, std::move(place)});
  };
  const auto add_step = [&](const Step& step) {
    add(step, std::to_string(&step - process.steps.data()));
  };
  const auto add_outside = [&](size_t outside) {
    if (const auto& interval = process.outside[outside]) {
      add(*interval, std::string(kOutsideNames[outside]));
    }
  };
  if (const std::optional<PeakLocation> top = LocatePeak(process, series)) {
    top->step != nullptr ? add_step(*top->step) : add_outside(top->outside);
  }
  for (size_t outside = 0; outside < kOutsideNames.size(); ++outside) add_outside(outside);
  for (const Step* step : RankSteps(steps, series)) {
    if (peaks.size() >= max_count) break;
    add_step(*step);
  }
  return peaks;
}

}  // namespace

std::vector<WantedPeak> RankPeaks(const ProcessReport& process, const Steps& steps,
                                  const std::vector<Series>& series, size_t max_count) {
  std::vector<std::vector<WantedPeak>> by_series;
  for (const Series one : series) {
    if (!IsSampled(one)) by_series.push_back(RankOneSeries(process, steps, one, max_count));
  }
  std::vector<WantedPeak> peaks;
  for (size_t turn = 0; turn < max_count; ++turn) {
    for (std::vector<WantedPeak>& own : by_series) {
      if (turn < own.size() && peaks.size() < max_count) peaks.push_back(std::move(own[turn]));
    }
  }
  return peaks;
}

}  // namespace truepeak::html

// The statistics of a phase.

#include "analysis/model/statistics.h"

#include <gtest/gtest.h>

#include "tests/unit/support/trace_builder.h"

namespace truepeak {
namespace {

PhaseStatistics StatisticsOf(const TraceBuilder& trace) {
  const ProcessReport process = AnalyzeProcess(trace);
  return Summarize(PhasesOf(process).at(0), kHostHeap).value();
}

TraceBuilder WithPeaks(const std::vector<uint64_t>& peaks) {
  TraceBuilder trace;
  for (const uint64_t peak : peaks) trace.Begin().Spike(peak).End();
  return trace;
}

TEST(Statistics, AreTheFirstMedianAndHighestPeak) {
  const PhaseStatistics statistics = StatisticsOf(WithPeaks({20, 90, 10, 40, 30}));
  EXPECT_EQ(statistics.first, 20);
  EXPECT_EQ(statistics.median, 30);
  EXPECT_EQ(statistics.max, 90);
}

TEST(Statistics, TheMedianIsAFigureThatOccurred) {
  EXPECT_EQ(StatisticsOf(WithPeaks({40, 10, 30, 20})).median, 20);
}

TEST(Statistics, APartialStepCountsTowardsTheMedianOnlyIfItIsAlone) {
  EXPECT_EQ(StatisticsOf(WithPeaks({50}).Begin().Spike(1)).median, 50);
  EXPECT_EQ(StatisticsOf(WithPeaks({50}).Begin().Spike(80)).max, 80);
  EXPECT_EQ(StatisticsOf(WithPeaks({}).Begin().Spike(7)).median, 7);
}

TEST(PeakLocation, IsTheEarliestOfEqualStepsRatherThanTheTimeOutside) {
  TraceBuilder trace;
  trace.Spike(50).Begin().Spike(10).Begin().Spike(50).Begin().Spike(50).End();
  const ProcessReport process = AnalyzeProcess(trace);
  EXPECT_EQ(LocatePeak(process, kHostHeap).value().step, &process.steps[1]);
}

}  // namespace
}  // namespace truepeak

// Which of a process's steps its growth is measured by.

#include <gtest/gtest.h>

#include <functional>

#include "tests/unit/support/trace_builder.h"

namespace truepeak {
namespace {

TraceBuilder WithEnds(uint64_t steps, const std::function<uint64_t(uint64_t)>& bytes_at) {
  TraceBuilder trace;
  for (uint64_t step = 0; step < steps; ++step) {
    trace.Begin().Free(16).Alloc(16, bytes_at(step)).End();
  }
  return trace;
}

Growth HeapGrowthOf(const TraceBuilder& trace) {
  return AnalyzeProcess(trace).growth.at("train").own.at(kHostHeap);
}

TEST(Growth, LeavesOutTheFirstStep) {
  const auto bytes_at = [](uint64_t step) { return step == 0 ? 100 : 900 + 5 * step; };
  EXPECT_EQ(HeapGrowthOf(WithEnds(4, bytes_at)).bytes_per_step, 5);
}

TEST(Growth, NeedsFourWholeSteps) {
  EXPECT_TRUE(AnalyzeProcess(WithEnds(3, std::identity()).Begin()).growth.empty());
}

TEST(Growth, OfALongRunIsFromAFewHundredSteps) {
  const ProcessReport process =
      AnalyzeProcess(WithEnds(20'000, [](uint64_t step) { return 1000 + 7 * step; }));
  const PhaseGrowth& phase = process.growth.at("train");
  EXPECT_EQ(phase.RateOf(kHostHeap), 7);
  EXPECT_LE(phase.ends.size(), 256U);
}

TEST(Growth, FindsASawtoothThatIsFasterThanThoseSteps) {
  const Growth growth =
      HeapGrowthOf(WithEnds(20'000, [](uint64_t step) { return (10 + step % 50) << 20; }));
  EXPECT_EQ(growth.bytes_per_step, 1 << 20);
  EXPECT_EQ(growth.sawtooth.value_or(Sawtooth{}).steps_between_drops, 50U);
}

TEST(Growth, MattersFromAFewKibibytesAStepOrOnceItAddsUp) {
  const auto matters = [](uint64_t steps, uint64_t bytes_per_step) {
    const auto bytes_at = [&](uint64_t step) { return (50 << 20) + bytes_per_step * step; };
    return HeapGrowthOf(WithEnds(steps, bytes_at)).matters();
  };
  EXPECT_TRUE(matters(6, 64 << 10));
  EXPECT_FALSE(matters(6, 10 << 10));
  EXPECT_TRUE(matters(100, 10 << 10));
  EXPECT_FALSE(matters(100, 500));
  EXPECT_TRUE(matters(3000, 500));
}

}  // namespace
}  // namespace truepeak

// Which peak `explain` chooses.

#include "analysis/explain/choice.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/support/trace_builder.h"

namespace truepeak {
namespace {

using ::testing::HasSubstr;

// The size of the chosen peak, or else the error. Process 101 takes 100 times as much as 100.
std::string Chosen(const std::string& step, const std::string& series = "",
                   std::optional<uint32_t> pid = std::nullopt) {
  const auto process = [](uint32_t own_pid, uint64_t scale) {
    TraceBuilder trace(own_pid);
    trace.Spike(2 * scale).Begin().Spike(7 * scale).End().Spike(3 * scale);
    return trace.Begin().Spike(9 * scale).Begin("a:b").Spike(5 * scale).End().Spike(4 * scale);
  };
  const Report report = AnalyzeJob({process(100, 10), process(101, 1000)});
  const absl::StatusOr<PeakLocation> peak = ChoosePeak(report, {step, series, std::nullopt, pid});
  return peak.ok() ? std::to_string(peak->figures.peak) : peak.status().ToString();
}

TEST(ChoosePeak, WhatIsNotChosenIsTheHighest) {
  EXPECT_EQ(Chosen(""), "9000");
  EXPECT_EQ(Chosen("train"), "9000");
  EXPECT_EQ(Chosen("train:0"), "7000");
  EXPECT_EQ(Chosen("train:00", "host.heap", 100), "70");
  EXPECT_EQ(Chosen("a:b"), "5000");
  EXPECT_EQ(Chosen("a:b:0"), "5000");
  EXPECT_EQ(Chosen("startup"), "2000");
  EXPECT_EQ(Chosen("between"), "3000");
  EXPECT_EQ(Chosen("shutdown"), "4000");
}

TEST(ChoosePeak, AnErrorListsWhatTheRunHas) {
  EXPECT_THAT(Chosen("train:2"),
              HasSubstr("no step 'train:2'; it has a:b:0, between, shutdown, startup, "));
  EXPECT_THAT(Chosen("trian:1"), HasSubstr("train:0 to train:1"));
  EXPECT_THAT(Chosen("train:-1"), HasSubstr("no step"));
  EXPECT_THAT(Chosen("", "cuda.used"), HasSubstr("'cuda.used'; it has host.heap, host.mapped"));
  EXPECT_THAT(Chosen("", "host.resident"), HasSubstr("is sampled"));
  EXPECT_THAT(Chosen("", "", 7), HasSubstr("no pid '7'; it has 100, 101"));
}

}  // namespace
}  // namespace truepeak

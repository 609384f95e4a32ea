// Which refusals were failures that the program saw.

#include "analysis/aggregate/refusals.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_format.h"
#include "analysis/explain/out_of_memory.h"
#include "tests/unit/support/device_support.h"

namespace truepeak::device_test {
namespace {

constexpr auto kFailed = FailedAllocation::kFailed;
constexpr auto kRetried = FailedAllocation::kRetried;
constexpr auto kPassedOn = FailedAllocation::kPassedOn;

std::string DriverRefuses(uint64_t size_bytes, uint32_t ordinal = 0) {
  return absl::StrFormat("cuda_failure { size_bytes: %d ordinal: %d }", size_bytes, ordinal);
}

std::string PoolRefuses(uint64_t size_bytes) {
  return absl::StrFormat("pool_failure { pool: 1 size_bytes: %d place: ON_DEVICE }", size_bytes);
}

TraceBuilder TraceOf(std::initializer_list<std::string> events) {
  TraceBuilder trace;
  for (const std::string& event : events) trace.Add(event);
  return trace;
}

std::vector<FailedAllocation::Outcome> Outcomes(const TraceBuilder& trace) {
  const ProcessReport process = AnalyzeProcess(trace);
  std::vector<FailedAllocation::Outcome> outcomes;
  outcomes.reserve(process.failures.size());
  for (const FailedAllocation& refusal : process.failures) outcomes.push_back(refusal.outcome);
  return outcomes;
}

TEST(Refusals, ARetryOfTheSameSizeIsNoFailure) {
  const TraceBuilder trace =
      TraceOf({DriverAlloc(kA, 700), DriverRefuses(400), DriverFree(kA), DriverAlloc(kB, 400)});
  EXPECT_THAT(Outcomes(trace), testing::ElementsAre(kRetried));
  EXPECT_FALSE(FindFailedRequest(AnalyzeJob({trace})).has_value());
}

TEST(Refusals, NorIsAPoolThatBacksOffByTenths) {
  EXPECT_THAT(Outcomes(TraceOf({DriverRefuses(1000), DriverRefuses(900), DriverAlloc(kA, 810)})),
              testing::ElementsAre(kRetried, kRetried));
}

TEST(Refusals, MakingDoWithMuchLessIsAFailure) {
  EXPECT_THAT(Outcomes(TraceOf({DriverRefuses(1000), DriverAlloc(kA, 500), DriverAlloc(kB, 1000)})),
              testing::ElementsAre(kFailed));
  EXPECT_THAT(Outcomes(TraceOf({DriverRefuses(1000), DriverRefuses(500), DriverAlloc(kA, 500)})),
              testing::ElementsAre(kFailed, kRetried));
}

TEST(Refusals, EachDeviceHasItsOwnRetries) {
  EXPECT_THAT(Outcomes(TraceOf({DriverRefuses(100), DriverRefuses(100, 1), DriverAlloc(kA, 100)})),
              testing::ElementsAre(kRetried, kFailed));
}

TEST(Refusals, APoolsFailureStandsForTheDriversAndOutlastsLaterRetries) {
  const TraceBuilder trace =
      TraceOf({DriverRefuses(400), DriverRefuses(400), PoolRefuses(399), DriverAlloc(kA, 400),
               DriverRefuses(300), DriverAlloc(kB, 300)});
  EXPECT_THAT(Outcomes(trace), testing::ElementsAre(kPassedOn, kPassedOn, kFailed, kRetried));
  const Report report = AnalyzeJob({trace});
  EXPECT_EQ(FindFailedRequest(report).value().request->size_bytes, 399U);
}

TEST(Refusals, TheLastFailureIsKeptThroughAnyNumberOfRetries) {
  RefusalLog log(/*most_kept=*/3);
  const auto refuse = [&](Series series, uint64_t size_bytes) {
    FailedAllocation refusal;
    refusal.series = series;
    refusal.size_bytes = size_bytes;
    log.Add(refusal);
  };
  refuse(kAllocated0, 1);
  refuse(kAllocated0, 2);
  for (int size_bytes = 100; size_bytes < 110; ++size_bytes) {
    refuse(kDriver0, size_bytes);
    log.OnChange(kDriver0, size_bytes);
  }
  const auto of_size = [](uint64_t bytes) {
    return testing::Field(&FailedAllocation::size_bytes, bytes);
  };
  EXPECT_THAT(log.latest(), testing::ElementsAre(of_size(2), of_size(108), of_size(109)));
  EXPECT_EQ(log.count(), 12U);
}

TEST(Refusals, TheRankThatDiedIsNamedRatherThanOneThatCarriedOn) {
  const Report report = AnalyzeJob({TraceBuilder(1).Add(PoolRefuses(10)).Begin().End(),
                                    TraceBuilder(2, 50).Add(PoolRefuses(20)).Ended("code: 1")});
  const FailedRequest failure = FindFailedRequest(report).value();
  EXPECT_EQ(failure.process->info.pid(), 2U);
  EXPECT_FALSE(failure.carried_on);
}

}  // namespace
}  // namespace truepeak::device_test

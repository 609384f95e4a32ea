// The driver's blocks that are freed by address, and its own pools.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/support/device_support.h"

namespace truepeak::device_test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(DriverBlocks, EachKindOfMemoryHasItsOwnSeries) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 100)).Add(DriverAlloc(kB, 20, "memory: MANAGED"));
  trace.Add(DriverAlloc(kC, 3, "memory: PINNED"));
  EXPECT_EQ(Peak(trace, kDriver0), 100);
  EXPECT_EQ(Peak(trace, kUsed0), 100);
  EXPECT_EQ(Peak(trace, kReserved0), 0);
  EXPECT_EQ(Peak(trace, kManaged0), 20);
  EXPECT_EQ(Peak(trace, kHostPinned), 3);
  EXPECT_THAT(ApproximateSeries(trace), IsEmpty());
}

TEST(DriverBlocks, IgnoresTheFreeOfABlockThatItNeverSaw) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 100)).Begin().Add(DriverFree(kB)).Add(DriverFree(kA + 8)).End();
  EXPECT_THAT(Steps(trace, kUsed0), ElementsAre(Figures{100, 100, 100}));
}

TEST(DriverBlocks, ABlockAtALiveAddressReplacesTheOldOne) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 100)).Begin().Add(DriverAlloc(kA, 20)).End();
  EXPECT_THAT(Steps(trace, kDriver0), ElementsAre(Figures{100, 100, 20}));
}

TEST(DriverBlocks, IgnoresAnOrdinalThatNoMachineHas) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 100, "ordinal: 4000000000"));
  trace.Add(Create(1, 100, "ordinal: 4000000000")).Add(PoolSize(1, 100, "ordinal: 4000000000"));
  trace.Add(Tensor(1, kB, 100, "place: ON_DEVICE ordinal: 4000000000"));
  for (const auto& [series, peak] : AnalyzeProcess(trace).peaks) EXPECT_FALSE(IsOnDevice(series));
}

TEST(DriverBlocks, AContextEndsItsOwnBlocksAndArraysOnly) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 1, "context: 7")).Add(DriverAlloc(0x10, 20, "context: 7 array: true"));
  trace.Add(DriverAlloc(kB, 300, "context: 8"));
  trace.Add(PoolSize(5, 4000)).Add(DriverAlloc(kC, 4000, "pool: 5")).Add(Create(1, 50000));
  trace.Begin().Add("cuda_context_end { context: 7 }").End();
  EXPECT_THAT(Steps(trace, kUsed0), ElementsAre(Figures{54321, 54321, 54300}));
}

TEST(DriverBlocks, AnArrayMakesTheFiguresThatItIsInApproximate) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(0x10, 20, "array: true"));
  EXPECT_THAT(WarningCodes(trace), ElementsAre("cuda_array_estimate"));
  EXPECT_THAT(ApproximateSeries(trace), ElementsAre("cuda0.driver", "cuda0.used"));
}

TEST(DriverBlocks, MemoryThatCouldNotBeFollowedMayBeOfAnyKind) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 100)).Add("notice { code: 'cuda_uncounted' }");
  EXPECT_THAT(ApproximateSeries(trace),
              ElementsAre("cuda0.allocated", "cuda0.driver", "cuda0.managed", "cuda0.reserved",
                          "cuda0.used", "host.pinned"));
}

TEST(DriverBlocks, AFailureIsListedAndNotCounted) {
  TraceBuilder trace;
  trace.Add("cuda_failure { size_bytes: 100 ordinal: 1 }");
  trace.Add("cuda_failure { size_bytes: 20 memory: MANAGED }");
  trace.Add("cuda_failure { size_bytes: 3 memory: PINNED }");
  EXPECT_THAT(Failures(trace),
              ElementsAre("cuda1.driver 100", "cuda0.managed 20", "host.pinned 3"));
  EXPECT_EQ(Peak(trace, DeviceSeries(1, kDriver)), 0);
}

TEST(MemoryPools, WhatAPoolHoldsIsOwnedAndOnlyItsBlocksAreUsed) {
  TraceBuilder trace;
  trace.Begin().Add(PoolSize(5, 1000)).Add(DriverAlloc(kA, 30, "pool: 5")).Add(DriverFree(kA));
  trace.Begin().Add(PoolSize(5, 200)).End();
  for (const Series series : {kDriver0, kReserved0}) {
    EXPECT_THAT(Steps(trace, series),
                ElementsAre(Figures{0, 1000, 1000}, Figures{1000, 1000, 200}));
  }
  for (const Series series : {kUsed0, kAllocated0}) {
    EXPECT_THAT(Steps(trace, series), ElementsAre(Figures{0, 30, 0}, Figures{}));
  }
}

TEST(MemoryPools, ADestroyedPoolLastsUntilItsLastBlockThoughItsHandleIsReused) {
  TraceBuilder trace;
  trace.Add(PoolSize(5, 1000)).Add(DriverAlloc(kA, 30, "pool: 5"));
  trace.Begin().Add("cuda_pool_end { pool: 5 }").Add(PoolSize(5, 200));
  trace.Begin().Add(DriverFree(kA)).End();
  EXPECT_THAT(Steps(trace, kReserved0),
              ElementsAre(Figures{1000, 1200, 1200}, Figures{1200, 1200, 200}));
}

TEST(MemoryPools, EachDeviceHasGraphMemoryOfItsOwn) {
  TraceBuilder trace;
  trace.Add(PoolSize(0, 1000)).Add(PoolSize(0, 200, "ordinal: 1"));
  EXPECT_EQ(Peak(trace, kReserved0), 1000);
  EXPECT_EQ(Peak(trace, DeviceSeries(1, kReserved)), 200);
}

}  // namespace
}  // namespace truepeak::device_test

// The frameworks' pools, and how the driver's blocks under them become slabs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "tests/unit/support/device_support.h"

namespace truepeak::device_test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Not;

TEST(SlabClassifier, ASlabTakenBeforeTheFirstTensorIsNeverThePeakOfUsed) {
  TraceBuilder trace;
  trace.Begin().Add(DriverAlloc(kA, 9000)).Begin().Add(Tensor(1, kA + 512, 30));
  trace.Add(TensorFree(1, kA + 512)).Begin().Add(DriverFree(kA)).End();
  for (const Series series : {kUsed0, kAllocated0}) {
    EXPECT_THAT(Steps(trace, series), ElementsAre(Figures{}, Figures{0, 30, 0}, Figures{}));
  }
  for (const Series series : {kDriver0, kReserved0}) {
    EXPECT_THAT(Steps(trace, series), ElementsAre(Figures{0, 9000, 9000}, Figures{9000, 9000, 9000},
                                                  Figures{9000, 9000, 0}));
  }
  EXPECT_THAT(WarningCodes(trace), IsEmpty());
}

TEST(SlabClassifier, ADriverBlockOutsideThePoolIsInUsed) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 9000)).Add(Tensor(1, kA + 8970, 30));
  trace.Add(DriverAlloc(kA + 9000, 400)).Add(Create(1, 5000));
  EXPECT_EQ(Peak(trace, kUsed0), 5430);
  EXPECT_EQ(Peak(trace, kAllocated0), 30);
  EXPECT_EQ(Peak(trace, kReserved0), 9000);
  EXPECT_EQ(Peak(trace, kDriver0), 14400);
}

TEST(SlabClassifier, OtherBlocksAtASlabsAddressAreNotThePools) {
  TraceBuilder trace;
  trace.Begin().Add(DriverAlloc(kA, 400)).Add(DriverFree(kA));
  trace.Begin().Add(DriverAlloc(kA, 9000)).Add(Tensor(1, kA, 30)).Add(TensorFree(1, kA));
  trace.Add(DriverFree(kA)).Begin().Add(DriverAlloc(kA, 500)).End();
  EXPECT_THAT(Steps(trace, kUsed0),
              ElementsAre(Figures{0, 400, 0}, Figures{0, 30, 0}, Figures{0, 500, 500}));
}

TEST(SlabClassifier, ATensorMaySpanSeveralMappedBlocks) {
  TraceBuilder trace;
  trace.Begin().Add(Create(1, 1000)).Add(Create(2, 1000));
  trace.Begin().Add(Map(kA, 1000, 1)).Add(Map(kA + 1000, 1000, 2)).Add(Tensor(1, kA + 990, 30));
  trace.Begin().Add(TensorFree(1, kA + 990)).Add(Unmap(kA + 1000, 1000)).End();
  EXPECT_EQ(Peak(trace, kUsed0), 30);
  EXPECT_THAT(Steps(trace, kReserved0),
              ElementsAre(Figures{}, Figures{0, 2000, 2000}, Figures{2000, 2000, 1000}));
}

// As when an expandable segment runs out of memory half way through growing.
TEST(SlabClassifier, ABlockThatAPoolCreatedAndNeverMappedIsNotInUse) {
  TraceBuilder trace;
  trace.Add(Create(1, 1000, "by_pool: true")).Add(Release(1));
  EXPECT_EQ(Peak(trace, kDriver0), 1000);
  EXPECT_EQ(Peak(trace, kUsed0), 0);
}

TEST(NestedPools, APoolInsideAFrameworksPoolCountsOnce) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 9000)).Add(Tensor(1, kA, 5000)).Add(Tensor(1, kA + 5000, 400));
  trace.Add(Tensor(2, kA, 30));
  EXPECT_EQ(Peak(trace, kUsed0), 430);
  EXPECT_EQ(Peak(trace, kAllocated0), 430);
  EXPECT_EQ(Peak(trace, kReserved0), 9000);
}

TEST(NestedPools, APoolInsideTheDriversPoolCountsOnce) {
  TraceBuilder trace;
  trace.Add(PoolSize(5, 9000)).Add(DriverAlloc(kA, 5000, "pool: 5")).Add(Tensor(1, kA, 30));
  trace.Add(DriverAlloc(kB, 400, "pool: 5"));
  EXPECT_EQ(Peak(trace, kUsed0), 430);
  EXPECT_EQ(Peak(trace, kAllocated0), 430);
  EXPECT_EQ(Peak(trace, kReserved0), 9000);
  EXPECT_EQ(Peak(trace, kDriver0), 9000);
}

TEST(FrameworkPools, APoolOnManagedMemoryCountsOnlyAsManaged) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 9000, "memory: MANAGED"));
  trace.Add(Tensor(1, kA, 30, "place: ON_DEVICE total_reserved_bytes: 9000"));
  EXPECT_EQ(Peak(trace, kManaged0), 9000);
  for (const Series series : {kUsed0, kAllocated0, kReserved0, kDriver0, kHostTensors}) {
    EXPECT_EQ(Peak(trace, series), 0) << SeriesName(series);
  }
  EXPECT_THAT(WarningCodes(trace), IsEmpty());
}

TEST(FrameworkPools, APoolOfUnknownPlaceCountsWhereItsMemoryIs) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 9000, "ordinal: 1"));
  trace.Add(Tensor(1, kA, 30, "place: PLACE_NOT_KNOWN"));
  trace.Add(Tensor(2, kB, 400, "place: PLACE_NOT_KNOWN"))
      .Add(Tensor(3, kC, 5000, "place: ON_HOST"));
  EXPECT_EQ(Peak(trace, DeviceSeries(1, kUsed)), 30);
  EXPECT_EQ(Peak(trace, kHostTensors), 5400);
  EXPECT_FALSE(AnalyzeProcess(trace).peaks.contains(kUsed0));
}

TEST(FrameworkPools, ARefusedRequestIsListedUnderItsPoolsSeries) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 9000, "ordinal: 1")).Add(Tensor(1, kA, 30, "place: PLACE_NOT_KNOWN"));
  trace.Add("pool_failure { pool: 1 size_bytes: 100 place: PLACE_NOT_KNOWN }");
  trace.Add("pool_failure { pool: 2 size_bytes: 20 place: ON_DEVICE }");
  trace.Add("pool_failure { pool: 3 size_bytes: 3 place: ON_HOST }");
  EXPECT_THAT(Failures(trace),
              ElementsAre("cuda1.allocated 100", "cuda0.allocated 20", "host.tensors 3"));
}

TEST(FrameworkPools, AFreedBlockThatAStreamStillNeedsIsUsedButNotAllocated) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 9000)).Add(Tensor(1, kA, 400)).Begin().Add(PendingFree(1, kA));
  trace.Add(Tensor(1, kA + 400, 30, "place: ON_DEVICE total_allocated_bytes: 30"));
  trace.Begin().Add(TensorFree(1, kA)).End();
  EXPECT_THAT(Steps(trace, kUsed0), ElementsAre(Figures{400, 430, 430}, Figures{430, 430, 30}));
  EXPECT_THAT(Steps(trace, kAllocated0), ElementsAre(Figures{400, 400, 30}, Figures{30, 30, 30}));
  EXPECT_THAT(WarningCodes(trace), IsEmpty());
}

TEST(FrameworkPools, BlocksEndWithTheMemoryThatTheyWereCutFrom) {
  for (const std::string& ending :
       {DriverFree(kA), TensorFree(1, kA), std::string("cuda_context_end { context: 5 }")}) {
    TraceBuilder trace;
    trace.Add(DriverAlloc(kA, 9000, "context: 5")).Add(Tensor(1, kA, 400)).Add(Tensor(2, kA, 30));
    trace.Begin().Add(ending).End().Add(TensorFree(2, kA));
    EXPECT_THAT(Steps(trace, kUsed0), ElementsAre(Figures{30, 30, 0})) << ending;
    EXPECT_THAT(WarningCodes(trace), IsEmpty());
  }
}

TEST(SleepingPools, ACachedSlabIsStillThePoolsAfterWakingButNotOnceItsAddressesAreFreed) {
  for (const bool frees_addresses : {false, true}) {
    TraceBuilder trace;
    trace.Add(Create(1, 1000)).Add(Map(kA, 1000, 1)).Add(Release(1));
    trace.Add(Tensor(1, kA, 30)).Add(TensorFree(1, kA)).Add(Unmap(kA, 1000));
    if (frees_addresses) {
      trace.Add(
          absl::StrCat("cuda_unmap { address: ", kA, " size_bytes: 1000 frees_addresses: 1 }"));
    }
    trace.Add(Create(1, 1000)).Add(Map(kA, 1000, 1));
    EXPECT_EQ(Peak(trace, kUsed0), frees_addresses ? 1000 : 30);
  }
}

TEST(SleepingPools, APoolThatCountsItsSleepingSlabsShowsNoGap) {
  TraceBuilder trace;
  trace.Add(Create(1, 1000)).Add(Map(kA, 1000, 1)).Add(Release(1)).Add(Tensor(1, kA, 400));
  trace.Add(Unmap(kA, 1000)).Begin().Add(DriverAlloc(kB, 50));
  trace.Add(
      Tensor(1, kB, 30, "place: ON_DEVICE total_allocated_bytes: 430 total_reserved_bytes: 1050"));
  EXPECT_THAT(Steps(trace.End(), kUsed0), ElementsAre(Figures{0, 30, 30}));
  EXPECT_THAT(WarningCodes(trace), IsEmpty());
}

TEST(PoolWarnings, TensorsInTwoViewsOfOneBlockAreFoundToCountTwice) {
  TraceBuilder trace;
  trace.Add(Create(1, 1000)).Add(Map(kA, 1000, 1)).Add(Map(kB, 1000, 1)).Add(Tensor(1, kA, 1000));
  EXPECT_THAT(WarningCodes(trace), IsEmpty());
  trace.Add(Tensor(1, kB, 1));
  EXPECT_THAT(WarningCodes(trace), ElementsAre("cuda_overcount"));
  EXPECT_THAT(ApproximateSeries(trace), Contains("cuda0.used"));
}

TEST(PoolWarnings, TensorsOutsideAllOfTheDriversBlocksCountAndShowOneGap) {
  TraceBuilder trace;
  trace.Add(Tensor(1, kA, 30)).Add(Tensor(1, kB, 400));
  EXPECT_EQ(Peak(trace, kUsed0), 430);
  EXPECT_THAT(WarningCodes(trace), ElementsAre("cuda_gap"));
  EXPECT_THAT(ApproximateSeries(trace),
              ElementsAre("cuda0.driver", "cuda0.reserved", "cuda0.used"));
}

TEST(PoolWarnings, APoolThatHoldsMoreThanTheDriverGaveShowsAGap) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 9000));
  trace.Add(Tensor(1, kA, 30, "place: ON_DEVICE total_reserved_bytes: 9000"));
  EXPECT_THAT(WarningCodes(trace), IsEmpty());
  trace.Add(Tensor(1, kA + 30, 30, "place: ON_DEVICE total_reserved_bytes: 9001"));
  EXPECT_THAT(WarningCodes(trace), ElementsAre("cuda_gap"));
}

TEST(PoolWarnings, APoolWhoseOwnCountDiffersIsAMismatch) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 9000)).Add(Tensor(1, kA, 400)).Add(TensorFree(1, kA));
  trace.Add(Tensor(1, kA, 30, "place: ON_DEVICE total_allocated_bytes: 30"));
  EXPECT_THAT(WarningCodes(trace), IsEmpty());
  trace.Add(Tensor(1, kA + 30, 30, "place: ON_DEVICE total_allocated_bytes: 61"));
  EXPECT_THAT(WarningCodes(trace), ElementsAre("pool_mismatch"));
  EXPECT_THAT(ApproximateSeries(trace), ElementsAre("cuda0.allocated", "cuda0.used"));
}

TEST(PoolWarnings, AForkedChildsInheritedTensorsAreNoMismatch) {
  TraceBuilder trace;
  trace.Described("forked: true").Add(TensorFree(1, kB));
  trace.Add(Tensor(1, kA, 30, "place: ON_HOST total_allocated_bytes: 5030"));
  EXPECT_EQ(Peak(trace, kHostTensors), 30);
  EXPECT_THAT(WarningCodes(trace), Not(Contains("pool_mismatch")));
}

}  // namespace
}  // namespace truepeak::device_test

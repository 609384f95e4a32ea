// Blocks of cuMemCreate.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "tests/unit/support/device_support.h"

namespace truepeak::device_test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(VirtualMemory, ABlockCountsOnceHoweverOftenItIsMapped) {
  TraceBuilder trace;
  trace.Begin().Add(Create(1, 100)).Add(Map(kA, 100, 1)).Add(Map(kB, 100, 1)).Add(Release(1));
  trace.Add(Unmap(kA, 100)).Begin().Add(Unmap(kB, 100)).End();
  EXPECT_THAT(Steps(trace, kUsed0), ElementsAre(Figures{0, 100, 100}, Figures{100, 100, 0}));
}

TEST(VirtualMemory, AReleasedHandleMayNameANewBlockWhileTheOldOneIsMapped) {
  TraceBuilder trace;
  trace.Add(Create(1, 100)).Add(Map(kA, 100, 1)).Add(Release(1)).Add(Create(1, 20));
  trace.Begin().Add(Unmap(kA, 100)).Begin().Add(Release(1)).End();
  EXPECT_THAT(Steps(trace, kDriver0), ElementsAre(Figures{120, 120, 20}, Figures{20, 20, 0}));
}

TEST(VirtualMemory, ARetainMayGiveAnotherHandleForTheSameBlock) {
  TraceBuilder trace;
  trace.Add(Create(1, 100)).Add(Map(kA, 100, 1));
  trace.Add(absl::StrCat("cuda_retain { handle: 2 address: ", kA + 99, " }"));
  trace.Begin().Add(Release(1)).Add(Unmap(kA, 100)).Begin().Add(Release(2)).End();
  EXPECT_THAT(Steps(trace, kDriver0), ElementsAre(Figures{100, 100, 100}, Figures{100, 100, 0}));
}

TEST(VirtualMemory, AnImportOfItsOwnBlockUnderTheSameHandleIsOneMoreReference) {
  TraceBuilder trace;
  trace.Add(Create(1, 100)).Add("cuda_retain { handle: 1 }");
  trace.Begin().Add(Release(1)).Begin().Add(Release(1)).End();
  EXPECT_THAT(Steps(trace, kDriver0), ElementsAre(Figures{100, 100, 100}, Figures{100, 100, 0}));
}

TEST(VirtualMemory, AnImportCountsNowhere) {
  TraceBuilder trace;
  trace.Add(Create(1, 100)).Begin().Add("cuda_retain { handle: 2 }").Add(Map(kA, 500, 2));
  trace.Add(Release(2)).Add(Unmap(kA, 500)).End();
  EXPECT_THAT(Steps(trace, kDriver0), ElementsAre(Figures{100, 100, 100}));
  EXPECT_THAT(WarningCodes(trace), IsEmpty());
}

TEST(VirtualMemory, AnUnmapEndsTheMappingsInItsRangeAndNotTheirNeighbours) {
  TraceBuilder trace;
  uint64_t address = kA;
  for (const uint64_t size_bytes : {1, 20, 300, 4000}) {
    trace.Add(Create(1, size_bytes)).Add(Map(address, size_bytes, 1)).Add(Release(1));
    address += size_bytes;
  }
  trace.Begin().Add(Unmap(kA + 1, 320)).End();
  EXPECT_THAT(Steps(trace, kDriver0), ElementsAre(Figures{4321, 4321, 4001}));
}

}  // namespace
}  // namespace truepeak::device_test

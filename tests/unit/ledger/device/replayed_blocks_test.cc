// What a replay of a CUDA graph does with the pool's blocks that were captured.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <random>

#include "absl/strings/str_format.h"
#include "analysis/replay/memory_replay.h"
#include "ledger/device/graph_captures.h"
#include "tests/unit/support/device_support.h"

namespace truepeak::device_test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// One slab at kA, and captures into it. Addresses are offsets in the slab. Capture N gives the
// executable graph N.
class Captures : public testing::Test {
 protected:
  Captures() { trace_.Add(DriverAlloc(kA, 9000)); }

  void BeginCapture(int id) {
    capture_ = id;
    trace_.Add(absl::StrFormat("capture_begin { capture: %d stream: 7 }", id));
  }
  void EndCapture() {
    trace_.Add("capture_end { stream: 7 graph: 99 }");
    trace_.Add(absl::StrFormat("graph_copy { graph: %d source: 99 }", capture_));
    trace_.Add("graph_end { graph: 99 }");
    capture_ = 0;
  }
  void Take(uint64_t offset, uint64_t size_bytes) {
    const std::string tag = capture_ != 0 ? absl::StrFormat("capture: %d", capture_) : "";
    trace_.Add(Tensor(1, kA + offset, size_bytes, "place: ON_DEVICE " + tag));
  }
  void Give(uint64_t offset) { trace_.Add(TensorFree(1, kA + offset)); }
  void ReplayAsAStep(int id) {
    trace_.Begin().Add(absl::StrFormat("graph_launch { graph: %d }", id)).End();
  }

  TraceBuilder trace_;
  int capture_ = 0;
};

TEST_F(Captures, AReplayUsesTheTemporariesAndAnOutputAtTheirAddressCountsOnce) {
  BeginCapture(1);
  Take(0, 800), Give(0), Take(0, 20);
  EndCapture();
  ReplayAsAStep(1), ReplayAsAStep(1);
  EXPECT_THAT(Steps(trace_, kUsed0), ElementsAre(Figures{20, 800, 20}, Figures{20, 800, 20}));
  EXPECT_THAT(Steps(trace_, kAllocated0), ElementsAre(Figures{20, 20, 20}, Figures{20, 20, 20}));
  EXPECT_THAT(WarningCodes(trace_), IsEmpty());
}

TEST_F(Captures, SmallTemporariesCountBesideALargeOutputThatIsKept) {
  BeginCapture(1);
  Take(5000, 30), Give(5000), Take(0, 800);
  EndCapture();
  ReplayAsAStep(1);
  EXPECT_THAT(Steps(trace_, kUsed0), ElementsAre(Figures{800, 830, 800}));
}

TEST_F(Captures, AForwardGraphsOutputsLastUntilTheBackwardGraphFreesThem) {
  BeginCapture(1);
  Take(0, 500);
  EndCapture();
  BeginCapture(2);
  Take(1000, 40), Give(1000), Give(0), Take(2000, 100), Give(2000);
  EndCapture();
  ReplayAsAStep(1), ReplayAsAStep(2);
  // Alone, the backward graph has its peak elsewhere.
  ReplayAsAStep(2);
  EXPECT_THAT(Steps(trace_, kUsed0),
              ElementsAre(Figures{0, 500, 500}, Figures{500, 540, 0}, Figures{0, 100, 0}));
}

TEST_F(Captures, AnOutputThatNobodyOwnsEndsWithItsAddressesItsGraphOrItsSlab) {
  BeginCapture(1);
  Take(0, 500);
  EndCapture();
  Give(0);
  for (const std::string& ending :
       {Tensor(1, kA + 499, 1), std::string("graph_end { graph: 1 }"), DriverFree(kA)}) {
    TraceBuilder trace = trace_;
    trace.Add("graph_launch { graph: 1 }").Begin().Add(ending).Add(TensorFree(1, kA + 499)).End();
    EXPECT_THAT(Steps(trace, kUsed0), ElementsAre(Figures{500, 500, 0})) << ending;
    EXPECT_THAT(WarningCodes(trace), IsEmpty());
  }
}

TEST_F(Captures, AnOutputThatNobodyOwnsLastsOnlyThroughGraphsThatWereCapturedWithIt) {
  BeginCapture(1);
  Take(0, 500);
  EndCapture();
  BeginCapture(2);
  Take(1000, 30), Give(1000);
  EndCapture();
  Give(0);
  BeginCapture(3);
  Take(2000, 4), Give(2000);
  EndCapture();
  ReplayAsAStep(1), ReplayAsAStep(2), ReplayAsAStep(3);
  EXPECT_THAT(Steps(trace_, kUsed0),
              ElementsAre(Figures{0, 500, 500}, Figures{500, 530, 500}, Figures{500, 500, 0}));
}

TEST_F(Captures, ActivationsOutlastAnotherModelsGraphs) {
  BeginCapture(1);
  Take(0, 500);
  EndCapture();
  BeginCapture(2);
  Give(0);
  EndCapture();
  BeginCapture(3);
  Take(2000, 4), Give(2000);
  EndCapture();
  ReplayAsAStep(1), ReplayAsAStep(3), ReplayAsAStep(2);
  EXPECT_THAT(Steps(trace_, kUsed0),
              ElementsAre(Figures{0, 500, 500}, Figures{500, 504, 500}, Figures{500, 500, 0}));
}

TEST_F(Captures, ARepeatedReplayFollowsChangesInTheGraphsMemory) {
  BeginCapture(1);
  Take(0, 800), Give(0);
  EndCapture();
  ReplayAsAStep(1), ReplayAsAStep(1);
  Take(0, 20);
  ReplayAsAStep(1);
  Give(0);
  ReplayAsAStep(1);
  EXPECT_THAT(Steps(trace_, kUsed0), ElementsAre(Figures{0, 800, 0}, Figures{0, 800, 0},
                                                 Figures{20, 800, 20}, Figures{0, 800, 0}));
}

TEST_F(Captures, AGraphsMemoryIsNoGapForOtherRequests) {
  BeginCapture(1);
  Take(0, 8000), Give(0), Take(0, 20);
  EndCapture();
  const TraceFile file = trace_.Build();
  MemoryReplay memory(file, {});
  for (EventReader reader(file); const Event* event = reader.Next();) memory.Apply(*event);
  const auto space = memory.devices().FreeSpaceOn(0).value_or(DeviceLedger::FreeSpace());
  EXPECT_EQ(space.largest_gap_bytes, 1000);
  EXPECT_EQ(space.graph_bytes, 7980);
}

TEST_F(Captures, ABlockThatAnotherStreamNeededLastsUntilTheGraphHasRun) {
  BeginCapture(1);
  Take(0, 500);
  trace_.Add(PendingFree(1, kA));
  Take(500, 30), Give(500);
  EndCapture();
  Give(0);
  ReplayAsAStep(1);
  EXPECT_THAT(Steps(trace_, kUsed0), ElementsAre(Figures{0, 530, 0}));
}

TEST_F(Captures, AnotherThreadsBlocksAndARefusedLaunchAreNotReplayed) {
  BeginCapture(1);
  Take(0, 30), Give(0);
  trace_.Add(Tensor(1, kA + 1000, 500)).Add(TensorFree(1, kA + 1000));
  EndCapture();
  ReplayAsAStep(1);
  trace_.Begin().Add("graph_launch { graph: 1 failed: true }").End();
  EXPECT_THAT(Steps(trace_, kUsed0), ElementsAre(Figures{0, 30, 0}, Figures{}));
}

// The model has a bit for each byte, and plays every captured change.
TEST_F(Captures, ARandomGraphPeaksAsItsCaptureDidWhetherOrNotItsOutputsAreKept) {
  const TraceBuilder empty = trace_;
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    std::map<uint64_t, uint64_t> live;
    const auto bits_of = [&] {
      std::bitset<1024> bits;
      for (const auto& [offset, size] : live)
        bits |= ~std::bitset<1024>() >> (1024 - size) << offset;
      return bits;
    };
    std::vector<std::bitset<1024>> moments;
    trace_ = empty;
    BeginCapture(1);
    for (int i = 0; i < 120; ++i) {
      const uint64_t offset = 64 * (random() % 16);
      if (live.erase(offset) != 0) {
        Give(offset);
      } else {
        Take(offset, live[offset] = 1 + random() % 64);
      }
      moments.push_back(bits_of());
    }
    EndCapture();
    ReplayAsAStep(1);
    for (const auto& [offset, size] : live) Give(offset);
    ReplayAsAStep(1);

    int64_t captured = 0, beside_outputs = 0;
    for (const std::bitset<1024>& bits : moments) {
      captured = std::max<int64_t>(captured, bits.count());
      beside_outputs = std::max<int64_t>(beside_outputs, (bits | bits_of()).count());
    }
    const std::vector<Figures> steps = Steps(trace_, kUsed0);
    EXPECT_THAT(steps[0].peak, testing::AllOf(testing::Ge(captured), testing::Le(beside_outputs)));
    EXPECT_EQ(steps[1], (Figures{0, captured, static_cast<int64_t>(bits_of().count())})) << seed;
  }
}

TEST(CaptureLog, KeepsOnlyOneLayersTemporariesOfAHugeGraph) {
  CaptureLog log;
  for (int layer = 0; layer < 200'000; ++layer) {
    log.Allocate({.address = 100, .size_bytes = 10});
    log.Allocate({.address = 200, .size_bytes = 10 + layer % 7});
    log.Free(100, /*pending=*/false);
    log.Free(200, /*pending=*/false);
  }
  const CapturedChanges changes = std::move(log).Finish();
  ASSERT_EQ(changes.size(), 4);
  EXPECT_EQ(changes[0].size_bytes + changes[1].size_bytes, 26);
}

}  // namespace
}  // namespace truepeak::device_test

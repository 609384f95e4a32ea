// What a launch does with a graph's memory nodes.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <initializer_list>

#include "absl/strings/str_format.h"
#include "tests/unit/support/device_support.h"

namespace truepeak::device_test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr char kLaunch[] = "graph_launch { graph: 1 }";

// Its address is its node's number.
std::string AllocNode(int node, uint64_t size_bytes, int ordinal = 0) {
  return absl::StrFormat("graph_node { graph: 1 node: %d address: %d size_bytes: %d ordinal: %d }",
                         node, node, size_bytes, ordinal);
}

std::string FreeNode(int node, int alloc_node) {
  return absl::StrFormat("graph_node { graph: 1 node: %d address: %d frees: true }", node,
                         alloc_node);
}

// Makes each node depend on the one before it. A number that no memory node has is a kernel.
void Chain(TraceBuilder& trace, std::initializer_list<int> nodes) {
  for (const int* node = nodes.begin() + 1; node != nodes.end(); ++node) {
    trace.Add(
        absl::StrFormat("graph_edge { graph: 1 from_node: %d to_node: %d }", node[-1], *node));
  }
}

TEST(Graphs, EachLaunchPlaysTheNodesInTheOrderOfTheirEdges) {
  TraceBuilder trace;
  trace.Begin()
      .Add(FreeNode(1, 2))
      .Add(AllocNode(2, 300))
      .Add(FreeNode(3, 4))
      .Add(AllocNode(4, 20));
  Chain(trace, {4, 3, 99, 2, 1});
  trace.Begin().Add(kLaunch).Begin().Add(kLaunch).End();
  EXPECT_THAT(Steps(trace, kUsed0), ElementsAre(Figures{}, Figures{0, 300, 0}, Figures{0, 300, 0}));
  EXPECT_THAT(WarningCodes(trace), IsEmpty());
}

TEST(Graphs, ALaunchFirstFreesWhatTheLastOneLeft) {
  TraceBuilder trace;
  trace.Add(AllocNode(1, 20)).Add(FreeNode(2, 1)).Add(AllocNode(3, 300));
  Chain(trace, {1, 2, 3});
  trace.Add(kLaunch).Begin().Add(kLaunch).End();
  EXPECT_THAT(Steps(trace, kUsed0), ElementsAre(Figures{300, 300, 300}));
}

TEST(Graphs, AReusedHandleForgetsItsOldNodes) {
  TraceBuilder trace;
  trace.Add(AllocNode(1, 20)).Add(kLaunch).Add("graph_begin { graph: 1 }").Add(AllocNode(2, 300));
  trace.Begin().Add(DriverFree(1)).Add(kLaunch).End();
  EXPECT_THAT(Steps(trace, kUsed0), ElementsAre(Figures{20, 300, 300}));
}

TEST(Graphs, BranchesThatJoinBeforeTheyFreeAreExact) {
  TraceBuilder trace;
  trace.Add(AllocNode(1, 20)).Add(AllocNode(2, 300)).Add(FreeNode(3, 1)).Add(FreeNode(4, 2));
  Chain(trace, {1, 99, 3});
  Chain(trace, {2, 99, 4});
  trace.Add(kLaunch);
  EXPECT_EQ(Peak(trace, kUsed0), 320);
  EXPECT_THAT(WarningCodes(trace), IsEmpty());
}

TEST(Graphs, AFreeThatRacesWithAnAllocationComesLastAndIsWarnedAbout) {
  for (const bool reversed : {false, true}) {
    TraceBuilder trace;
    trace.Add(reversed ? AllocNode(3, 300) : AllocNode(1, 20)).Add(FreeNode(2, 1));
    trace.Add(reversed ? AllocNode(1, 20) : AllocNode(3, 300));
    Chain(trace, {1, 2});
    Chain(trace, {97, 98, 99, 3});
    EXPECT_THAT(WarningCodes(trace), IsEmpty()) << "it has not been launched";
    trace.Add(kLaunch);
    EXPECT_EQ(Peak(trace, kUsed0), 320);
    EXPECT_THAT(WarningCodes(trace), ElementsAre("cuda_graph_order"));
    EXPECT_THAT(ApproximateSeries(trace), ElementsAre("cuda0.allocated", "cuda0.used"));
  }
}

TEST(Graphs, ARaceIsFoundAtTheEndOfALongChain) {
  for (const bool races : {false, true}) {
    TraceBuilder trace;
    trace.Add(PoolSize(0, 15));
    for (int node = 1; node < 200; node += 2) {
      trace.Add(AllocNode(node, 10)).Add(FreeNode(node + 1, node));
      Chain(trace, {node - 1, node, node + 1});
    }
    Chain(trace.Add(AllocNode(201, 5)), {races ? 199 : 200, 201});
    trace.Add(kLaunch);
    EXPECT_EQ(Peak(trace, kUsed0), races ? 15 : 10);
    EXPECT_EQ(WarningCodes(trace).size(), races ? 1 : 0);
  }
}

TEST(Graphs, ARefusedLaunchIsAFailureOnEachOfItsDevices) {
  TraceBuilder trace;
  trace.Add(AllocNode(1, 20)).Add(AllocNode(2, 300)).Add(AllocNode(3, 4000, /*ordinal=*/1));
  trace.Add("graph_launch { graph: 1 failed: true }");
  EXPECT_THAT(Failures(trace), ElementsAre("cuda0.driver 320", "cuda1.driver 4000"));
  EXPECT_EQ(Peak(trace, kUsed0), 0);
}

}  // namespace
}  // namespace truepeak::device_test

// Which role each block of a pool has.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "absl/strings/str_format.h"
#include "analysis/replay/memory_replay.h"
#include "tests/unit/support/device_support.h"

namespace truepeak::device_test {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;

std::string Labelled(uint64_t address, const char* role) {
  return absl::StrFormat("block_role { address: %d role: %s }", address, role);
}

// The roles after the trace's first `event_count` planted events, in a replay that follows a whole
// one.
std::map<std::string_view, int64_t> RolesAfter(const TraceBuilder& trace, Series series,
                                               size_t event_count = SIZE_MAX) {
  const TraceFile file = trace.Build();
  Holdings holdings;
  for (const size_t count : {SIZE_MAX, event_count}) {
    holdings = Holdings();
    MemoryReplay memory(file, {});
    memory.levels().KeepHoldingsIn(holdings);
    EventReader reader(file);
    for (size_t i = 0; i < count;) {
      const Event* event = reader.Next();
      if (event == nullptr) break;
      memory.Apply(*event);
      if (!event->detail->has_sample()) ++i;
    }
  }
  std::map<std::string_view, int64_t> roles;
  for (const Holding& held : holdings.Of(series)) {
    roles[held.role == Role::kUnknown ? "unknown" : RoleName(held.role)] += held.bytes;
  }
  return roles;
}

TEST(Roles, ALabelHoldsFromTheBlocksBirthAndNotForAnotherBlockAtItsAddress) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 9000)).Add(Tensor(1, kA, 30)).Add(TensorFree(1, kA));
  trace.Add(Tensor(1, kA, 400)).Add(Labelled(kA, "GRADIENTS"));
  EXPECT_THAT(RolesAfter(trace, kUsed0, 2), ElementsAre(Pair("unknown", 30)));
  EXPECT_THAT(RolesAfter(trace, kUsed0, 4), ElementsAre(Pair("gradients", 400)));
  EXPECT_THAT(RolesAfter(trace, kAllocated0, 4), ElementsAre(Pair("gradients", 400)));
}

TEST(Roles, AParameterThatIsSavedForBackwardStaysAParameter) {
  TraceBuilder trace;
  trace.Add(Tensor(1, kA, 30, "place: ON_HOST")).Add(Labelled(kA, "PARAMETERS"));
  trace.Add(Labelled(kA, "ACTIVATIONS"));
  EXPECT_THAT(RolesAfter(trace, kHostTensors), ElementsAre(Pair("parameters", 30)));
}

TEST(Roles, WhatIsSavedButWasMadeBeforeTheBatchIsAnInput) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 9000)).Begin().Add(Tensor(1, kA, 30)).Add("batch {}");
  trace.Add(Tensor(1, kA + 30, 400)).Add(Labelled(kA, "ACTIVATIONS"));
  trace.Add(Labelled(kA + 30, "ACTIVATIONS"));
  EXPECT_THAT(RolesAfter(trace, kUsed0),
              UnorderedElementsAre(Pair("inputs", 30), Pair("activations", 400)));
}

TEST(Roles, ABlockWithoutALabelIsTemporaryOnlyIfItIsSoonFreed) {
  for (const bool has_labels : {true, false}) {
    TraceBuilder trace;
    trace.Add(DriverAlloc(kA, 9000)).Add(has_labels ? Labelled(kB, "PARAMETERS") : "batch {}");
    trace.Begin().Add(Tensor(1, kA, 30)).Add(Tensor(1, kA + 30, 400));
    trace.Begin().Add(TensorFree(1, kA)).Add(Tensor(1, kA, 5)).Begin();
    using Roles = std::map<std::string_view, int64_t>;
    EXPECT_EQ(RolesAfter(trace, kUsed0, 5),
              (has_labels ? Roles{{"temporaries", 30}, {"other", 400}} : Roles{{"unknown", 430}}));
  }
}

TEST(Roles, ARoleThatWasTakenBackWasNeverTheBlocks) {
  TraceBuilder trace;
  trace.Add(DriverAlloc(kA, 9000));
  trace.Add(Tensor(1, kA, 30, "place: ON_DEVICE role: GRADIENTS"));
  trace.Add(Tensor(1, kA + 30, 400, "place: ON_DEVICE role: GRADIENTS"));
  trace.Add(Tensor(1, kA + 430, 5000, "place: ON_DEVICE role: GRADIENTS"));
  trace.Add(Labelled(kA, "UNKNOWN_ROLE")).Add(Labelled(kA + 30, "UNKNOWN_ROLE"));
  trace.Add(Labelled(kA + 30, "ACTIVATIONS"));
  for (const size_t event_count : {4, 6, 7}) {
    EXPECT_THAT(
        RolesAfter(trace, kUsed0, event_count),
        ElementsAre(Pair("activations", 400), Pair("gradients", 5000), Pair("temporaries", 30)));
  }
}

TEST(Roles, BlocksOfTheDriversOwnPoolHaveRolesToo) {
  TraceBuilder trace;
  trace.Add(PoolSize(5, 9000)).Add(DriverAlloc(kA, 30, "pool: 5")).Add(Labelled(kA, "BUFFERS"));
  EXPECT_THAT(RolesAfter(trace, kUsed0, 2), ElementsAre(Pair("buffers", 30)));
}

}  // namespace
}  // namespace truepeak::device_test

// What a HolderTimeline keeps, against a plain list of every state.

#include "analysis/replay/holder_timeline.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

namespace truepeak {
namespace {

using BytesByStack = std::map<StackId, int64_t>;

// The states of 40 stacks, with one random change in each nanosecond.
std::vector<BytesByStack> FeedRandomChanges(size_t count, HolderTimelineBuilder& builder) {
  std::mt19937 random(count);
  std::vector<BytesByStack> states;
  BytesByStack now;
  int64_t level = 0;
  for (uint64_t time_ns = 0; time_ns < count; ++time_ns) {
    const auto stack = static_cast<StackId>(random() % 40);
    const bool frees = now.contains(stack);
    const int64_t bytes = frees ? -now[stack] : static_cast<int64_t>(random() % 1000 + 1);
    now[stack] += bytes;
    if (frees) now.erase(stack);
    builder.Hold(time_ns, {stack, bytes, frees ? -1 : 1});
    builder.SetLevel(time_ns, level += bytes);
    states.push_back(now);
  }
  return states;
}

int64_t TotalOf(const BytesByStack& state) {
  int64_t total = 0;
  for (const auto& [stack, bytes] : state) total += bytes;
  return total;
}

BytesByStack StateAt(const HolderTimeline& timeline, const HolderTimeline::Point& point) {
  BytesByStack state;
  for (size_t i = 0; i < point.change_count; ++i) {
    state[timeline.holders[timeline.changes[i].holder].stack] += timeline.changes[i].bytes;
  }
  std::erase_if(state, [](const auto& entry) { return entry.second == 0; });
  return state;
}

TEST(HolderTimeline, KeepsEveryMomentWhileThereIsRoom) {
  HolderTimelineBuilder builder(/*start_ns=*/0, /*bucket_ns=*/1, /*max_size=*/1000);
  const std::vector<BytesByStack> states = FeedRandomChanges(200, builder);
  const HolderTimeline timeline = std::move(builder).Finish();

  ASSERT_EQ(timeline.points.size(), states.size());
  for (size_t i = 0; i < states.size(); ++i) {
    EXPECT_EQ(StateAt(timeline, timeline.points[i]), states[i]);
  }
}

TEST(HolderTimeline, ThinsToItsLimitAndKeepsOnlyTrueMomentsWithTheHighestAndTheLast) {
  HolderTimelineBuilder builder(/*start_ns=*/0, /*bucket_ns=*/1, /*max_size=*/2000);
  const std::vector<BytesByStack> states = FeedRandomChanges(20'000, builder);
  const HolderTimeline timeline = std::move(builder).Finish();

  EXPECT_LE(timeline.changes.size(), 2000U);
  EXPECT_GE(timeline.points.size(), 20U);
  for (const HolderTimeline::Point& point : timeline.points) {
    EXPECT_EQ(StateAt(timeline, point), states[point.time_ns]);
    EXPECT_EQ(point.bytes, TotalOf(states[point.time_ns]));
    EXPECT_EQ(point.until_ns, point.time_ns + 1 < states.size() ? point.time_ns + 1 : UINT64_MAX);
  }
  EXPECT_EQ(std::ranges::max(timeline.points, {}, &HolderTimeline::Point::bytes).bytes,
            TotalOf(std::ranges::max(states, {}, TotalOf)));
  EXPECT_EQ(timeline.points.back().time_ns, states.size() - 1);
}

}  // namespace
}  // namespace truepeak

// What thinning keeps of a series over time.

#include <gtest/gtest.h>

#include <random>

#include "analysis/replay/details.h"
#include "tests/unit/support/trace_builder.h"

namespace truepeak {
namespace {

constexpr uint64_t kStartNs = 1000;

// A trace whose heap goes through these levels.
TraceBuilder Following(const Curve& levels) {
  TraceBuilder trace(/*pid=*/100, kStartNs);
  // An allocation at an address that is live replaces the old block.
  for (const CurvePoint& point : levels) trace.At(point.time_ns).Alloc(0x1000, point.bytes);
  return trace;
}

Curve HeapCurve(const Curve& levels, uint64_t bucket_ns, TimeRange span = {}) {
  const TraceBuilder trace = Following(levels);
  const TraceFile file = trace.Build();
  ProcessReport process = AnalyzeProcess(trace);
  process.file = &file;
  return ReplayDetails(process, {.curves = {{bucket_ns, span}}}).curves[kHostHeap];
}

int64_t LevelAt(const Curve& curve, uint64_t time_ns) {
  const auto after = std::ranges::upper_bound(curve, time_ns, {}, &CurvePoint::time_ns);
  return after == curve.begin() ? 0 : std::prev(after)->bytes;
}

// The lowest and the highest level that the curve has at any time from `from_ns` up to `to_ns`.
std::pair<int64_t, int64_t> Extremes(const Curve& curve, uint64_t from_ns, uint64_t to_ns) {
  std::vector<int64_t> levels = {LevelAt(curve, from_ns - 1)};
  for (const CurvePoint& point : curve) {
    if (point.time_ns >= from_ns && point.time_ns < to_ns) levels.push_back(point.bytes);
  }
  return {std::ranges::min(levels), std::ranges::max(levels)};
}

TEST(Curves, KeepEveryChangeThatHasABucketToItself) {
  const Curve levels = {{kStartNs, 0}, {1010, 5}, {1020, 9}, {1030, 2}, {1040, 7}};
  EXPECT_EQ(HeapCurve(levels, 10), levels);
  EXPECT_EQ(HeapCurve(levels, 0), levels);
}

TEST(Curves, KeepTheHighestLowestAndLastLevelOfABucketAtTheirOwnTimes) {
  EXPECT_EQ(HeapCurve({{1110, 5}, {1120, 900}, {1130, 6}, {1140, 1}, {1150, 8}, {1160, 4}}, 100),
            (Curve{{kStartNs, 0}, {1120, 900}, {1140, 1}, {1160, 4}}));
  EXPECT_EQ(HeapCurve({{1110, 5}, {1120, 1}, {1130, 6}, {1140, 900}, {1150, 8}, {1160, 4}}, 100),
            (Curve{{kStartNs, 0}, {1120, 1}, {1140, 900}, {1160, 4}}));
}

TEST(Curves, KeepASpikeThatTakesNoTime) {
  EXPECT_EQ(HeapCurve({{1010, 5}, {1200, 900}, {1200, 5}}, 100),
            (Curve{{kStartNs, 0}, {1010, 5}, {1200, 900}, {1200, 5}}));
}

TEST(Curves, HaveNoPointWhereTheLevelStays) {
  EXPECT_EQ(HeapCurve({{1010, 5}, {1200, 5}, {1400, 5}}, 100), (Curve{{kStartNs, 0}, {1010, 5}}));
}

TEST(Curves, BeginASpanAtTheLevelItHadThenAndEndWithIt) {
  const Curve levels = {{1010, 900}, {1020, 3}, {1030, 7}, {1250, 8}, {1400, 9}, {1401, 800}};
  EXPECT_EQ(HeapCurve(levels, 10, {1200, 1400}), (Curve{{1200, 7}, {1250, 8}, {1400, 9}}));
}

TEST(Curves, AreOnlyOfTheSeriesThatTheReportHas) {
  const TraceBuilder trace = Following({{1010, 5}});
  const TraceFile file = trace.Build();
  ProcessReport process = AnalyzeProcess(trace);
  process.file = &file;
  process.peaks.erase(kHostHeap);
  EXPECT_FALSE(ReplayDetails(process, {.curves = {{10}}}).curves.contains(kHostHeap));
}

TEST(Curves, KeepEachBucketsExtremesHoweverOftenTheyAreThinned) {
  constexpr uint64_t kEndNs = kStartNs + 8192;
  std::mt19937 random(1);
  Curve levels;
  for (uint64_t time_ns = kStartNs + 1; time_ns < kEndNs; time_ns += random() % 6) {
    levels.push_back({time_ns, static_cast<int64_t>(1 + random() % 1000)});
  }
  Curve curve = HeapCurve(levels, 16);
  for (uint64_t bucket_ns = 16; bucket_ns <= 8192; bucket_ns *= 2) {
    curve = Thin(curve, kStartNs, bucket_ns);
    EXPECT_LE(curve.size(), 3 * 8192 / bucket_ns);
    EXPECT_TRUE(std::ranges::is_sorted(curve, {}, &CurvePoint::time_ns));
    for (uint64_t from_ns = kStartNs; from_ns < kEndNs; from_ns += bucket_ns) {
      const uint64_t to_ns = from_ns + bucket_ns;
      ASSERT_EQ(Extremes(curve, from_ns, to_ns), Extremes(levels, from_ns, to_ns));
      ASSERT_EQ(LevelAt(curve, to_ns - 1), LevelAt(levels, to_ns - 1));
    }
  }
}

}  // namespace
}  // namespace truepeak

// The definition of growth, on level curves whose leak is known.

#include "analysis/growth/trend.h"

#include <gtest/gtest.h>

#include <cmath>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "analysis/growth/growth.h"

namespace truepeak {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

// From the levels in MiB at the ends of steps 1, 2 and so on.
Growth GrowthOfMebibytes(const std::vector<int64_t>& mebibytes, Series series = kHostHeap) {
  std::vector<StepLevel> levels;
  levels.reserve(mebibytes.size());
  for (const int64_t level : mebibytes) levels.push_back({levels.size() + 1, level * kMebibyte});
  return MeasureGrowth(series, levels);
}

double MebibytesPerStep(const std::vector<int64_t>& mebibytes, Series series = kHostHeap) {
  return static_cast<double>(GrowthOfMebibytes(mebibytes, series).bytes_per_step) / kMebibyte;
}

TEST(Trend, IsTheRateOfARiseThatRecurs) {
  EXPECT_EQ(MebibytesPerStep({10, 11, 12}), 1);
  EXPECT_EQ(MebibytesPerStep({10, 10, 13, 13, 13, 16, 16, 16, 19}), 1);
  EXPECT_EQ(MebibytesPerStep({10, 10, 10, 10, 18, 18, 18, 18, 26, 26, 26, 26}), 2);
}

TEST(Trend, IsThePresentRateOfALeakThatBeganLate) {
  const Growth growth = GrowthOfMebibytes({10, 10, 10, 10, 10, 10, 12, 14, 16});
  EXPECT_EQ(growth.bytes_per_step, 2 * kMebibyte);
  EXPECT_EQ(growth.steps.first, 6U);
  EXPECT_EQ(growth.first_bytes, 10 * kMebibyte);
}

TEST(Trend, LeavesOutWhatDoesNotRecur) {
  EXPECT_EQ(MebibytesPerStep({10, 11, 12, 93, 94, 95, 96, 97, 98}), 1);
  EXPECT_EQ(MebibytesPerStep({10, 50, 90, 130, 131, 132, 133, 134, 135}), 1);
  EXPECT_EQ(MebibytesPerStep({10, 10, 90, 90, 90}), 0);
  EXPECT_EQ(MebibytesPerStep({10, 90, 90, 90, 90, 90, 90, 90, 110}), 0);
  EXPECT_EQ(MebibytesPerStep({10, 12, 14, 16, 18, 18, 18, 18, 18}), 0);
}

TEST(Trend, IsNotHiddenByASmallLastBatchOrMadeByALargeOne) {
  const Growth growth = GrowthOfMebibytes({50, 51, 52, 53, 24, 55, 56, 57, 58, 59, 60, 61, 32});
  EXPECT_EQ(growth.bytes_per_step, kMebibyte);
  EXPECT_FALSE(growth.sawtooth);
  EXPECT_EQ(MebibytesPerStep({10, 10, 10, 40, 10, 10, 10, 40, 10, 10, 10, 40}), 0);
  EXPECT_EQ(MebibytesPerStep({10, 10, 40, 40, 10, 10, 40, 40, 10, 10, 40, 40}), 0);
  EXPECT_EQ(MebibytesPerStep({10, 17, 11, 14, 18, 10, 16, 12, 15}), 0);
}

TEST(Trend, OfASawtoothIsTheRiseBetweenItsDropsAndDoesNotLast) {
  const Growth growth = GrowthOfMebibytes({10, 12, 14, 16, 10, 12, 14, 16, 10, 12, 14, 16});
  EXPECT_EQ(growth.bytes_per_step, 2 * kMebibyte);
  EXPECT_EQ(growth.lasting_bytes_per_step, 0);
  ASSERT_TRUE(growth.sawtooth);
  EXPECT_EQ(growth.sawtooth->drop_bytes, 6 * kMebibyte);
  EXPECT_EQ(growth.sawtooth->steps_between_drops, 4U);
}

TEST(Trend, OfAQueueOrOfPythonsArenasNeedsMoreThanAFewRises) {
  EXPECT_EQ(MebibytesPerStep({10, 20, 20, 30, 30}, kHostShared), 0);
  EXPECT_EQ(MebibytesPerStep({10, 20, 30, 40, 50}, kHostShared), 10);
  EXPECT_EQ(MebibytesPerStep({9, 9, 9, 9, 10, 10, 10, 10, 11, 11, 11, 11}, kHostMapped), 0);
}

// A level curve with a known leak, or none.
struct DrawnCurve {
  std::vector<StepLevel> levels;
  double bytes_per_step = 0;
};

class CurveDrawer {
 public:
  enum Shape { kSteady, kPeriodic, kLate, kSawtooth, kFlat, kCache, kJump, kLargeBatches };

  explicit CurveDrawer(uint64_t seed) : random_(seed) {}

  // Each shape adds a tenth to the level. The last batch, of a random size, adds up to 2% more.
  DrawnCurve Draw(Shape shape) {
    constexpr double kLevel = 1e9, kRise = kLevel / 10;
    const int steps = static_cast<int>(20 * std::pow(6, Between(0, 1)));
    const double batch_bytes = kLevel * (shape == kLargeBatches ? 0.5 : Between(0, 0.02));
    const int period = static_cast<int>(Between(2, steps / 3.0 + 1));
    const int offset = static_cast<int>(Between(0, period));
    const int late_start = static_cast<int>(Between(0.5, 0.8) * steps);
    const int tooth = static_cast<int>(Between(5, steps / 2.0 + 1));
    const double filled_at = Between(0.1, 0.7) * steps, jump_at = Between(2, steps);
    const int rising_steps = shape == kLate       ? steps - late_start
                             : shape == kSawtooth ? tooth
                                                  : steps;
    DrawnCurve curve{{}, shape < kFlat ? kRise / rising_steps : 0};
    for (int step = 1; step < steps; ++step) {
      const int leaked_steps = shape == kPeriodic   ? step + offset - (step + offset) % period
                               : shape == kLate     ? std::max(step + 1 - late_start, 0)
                               : shape == kSawtooth ? step % tooth
                                                    : step;
      double bytes = kLevel + curve.bytes_per_step * leaked_steps + Between(0, batch_bytes);
      if (shape == kCache) bytes += kRise * std::min(step / filled_at, 1.0);
      if (shape == kJump && step >= jump_at) bytes += kRise;
      curve.levels.push_back({static_cast<uint64_t>(step), static_cast<int64_t>(bytes)});
    }
    return curve;
  }

 private:
  double Between(double low, double high) {
    return low + (high - low) * std::ldexp(static_cast<double>(random_() >> 11), -53);
  }

  std::mt19937_64 random_;
};

// The share of curves of this shape for which the answer is wrong.
double ShareMisjudged(CurveDrawer::Shape shape) {
  constexpr int kCurves = 500;
  CurveDrawer drawer(shape);
  int wrong = 0;
  for (int i = 0; i < kCurves; ++i) {
    const DrawnCurve curve = drawer.Draw(shape);
    const Growth growth = MeasureGrowth(kHostHeap, curve.levels);
    const double error =
        std::abs(static_cast<double>(growth.bytes_per_step) - curve.bytes_per_step);
    const bool is_named_rightly = growth.sawtooth.has_value() == (shape == CurveDrawer::kSawtooth);
    if (error > curve.bytes_per_step / 4 || !is_named_rightly) ++wrong;
  }
  std::cout << wrong << " of " << kCurves << " curves were misjudged\n";
  return static_cast<double>(wrong) / kCurves;
}

class DrawnCurves : public testing::TestWithParam<CurveDrawer::Shape> {};

TEST_P(DrawnCurves, AreJudgedRightlyInOver99Of100) { EXPECT_LT(ShareMisjudged(GetParam()), 0.01); }

INSTANTIATE_TEST_SUITE_P(Leaks, DrawnCurves,
                         testing::Values(CurveDrawer::kSteady, CurveDrawer::kPeriodic,
                                         CurveDrawer::kLate, CurveDrawer::kSawtooth));
INSTANTIATE_TEST_SUITE_P(NoLeaks, DrawnCurves,
                         testing::Values(CurveDrawer::kFlat, CurveDrawer::kCache,
                                         CurveDrawer::kJump, CurveDrawer::kLargeBatches));

}  // namespace
}  // namespace truepeak

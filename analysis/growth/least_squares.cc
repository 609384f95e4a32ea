#include "analysis/growth/least_squares.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

namespace truepeak {
namespace {

constexpr size_t kLeastFittedLevels = 6;
// The penalty of each shape: how much better than a straight line it must fit, as twice the log of
// a likelihood ratio. tests/unit/analysis/growth/trend_test.cc measures the resulting error rates.
constexpr double kPriceOfALateStart = 3;
constexpr double kPriceOfAJump = 4;
constexpr double kPriceOfFilling = 7;
constexpr double kPriceOfStairs = 7;

struct Shape {
  enum Kind { kSteady, kLate, kStairs, kFilled, kOneJump };
  Kind kind = kSteady;
  // The index of the level at which the shape bends, jumps or has its first stair.
  size_t corner = 0;
  // The number of levels from one stair to the next.
  size_t period = 1;

  bool grows() const { return kind != kFilled && kind != kOneJump; }
};

struct ShapeFit {
  Shape shape;
  double slope = 0;
  double squared_error = 0;
  // Lower is better: the logarithm of the error, scaled by freedom(), plus the shape's penalty.
  double score = std::numeric_limits<double>::infinity();
};

// Fits shapes to the levels by least squares, and remembers the best. Each piece between two known
// jumps has an intercept of its own, so that the jumps' sizes do not matter.
class ShapeFitter {
 public:
  ShapeFitter(std::span<const double> steps, std::span<const double> bytes,
              std::span<const size_t> jumps)
      : steps_(steps), piece_ends_(jumps.begin(), jumps.end()), bytes_(bytes.begin(), bytes.end()) {
    piece_ends_.push_back(steps.size());
    Center(bytes_);
    flat_error_ = Dot(bytes_, bytes_);
  }

  const ShapeFit& best() const { return best_; }

  double freedom() const {
    return static_cast<double>(steps_.size()) - static_cast<double>(piece_ends_.size()) - 1;
  }

  void Try(const Shape& shape, double price) {
    const std::vector<double> heights = HeightsOf(shape);
    const double covariance = Dot(heights, bytes_), variance = Dot(heights, heights);
    if (covariance <= 0 || variance < 1e-6) return;
    const double slope = covariance / variance;
    // The lower bound keeps rounding errors from deciding between two perfect fits.
    const double error = std::max(flat_error_ - slope * covariance, flat_error_ * 1e-12);
    const double score = freedom() * std::log(error) + price;
    if (score < best_.score) best_ = {shape, slope, error, score};
  }

  // Student's t of the best fit's slope. Autocorrelated errors, as on a level that wanders, count
  // as fewer independent samples.
  double Significance() const {
    if (best_.slope == 0) return 0;
    std::vector<double> errors = HeightsOf(best_.shape);
    for (size_t i = 0; i < errors.size(); ++i) errors[i] = bytes_[i] - best_.slope * errors[i];
    const double correlation =
        std::clamp(Dot(std::span(errors).subspan(1), errors) / best_.squared_error, 0.0, 1.0);
    const double independent = freedom() * (1 - correlation) / (1 + correlation);
    return std::sqrt(independent * std::max(flat_error_ / best_.squared_error - 1, 0.0));
  }

 private:
  static double Dot(std::span<const double> one, std::span<const double> other) {
    return std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
  }

  // Subtracts from each value the mean of its piece between jumps.
  void Center(std::span<double> values) const {
    size_t first = 0;
    for (const size_t end : piece_ends_) {
      const std::span<double> piece = values.subspan(first, end - first);
      const double mean =
          std::reduce(piece.begin(), piece.end()) / static_cast<double>(piece.size());
      for (double& value : piece) value -= mean;
      first = end;
    }
  }

  std::vector<double> HeightsOf(const Shape& shape) const {
    std::vector<double> heights(steps_.size());
    for (size_t i = 0; i < heights.size(); ++i) heights[i] = HeightOf(shape, i);
    Center(heights);
    return heights;
  }

  // The shape's height at level `i`. The unit is steps, so that a fitted slope is in bytes a step.
  double HeightOf(const Shape& shape, size_t i) const {
    const double since_corner = steps_[i] - steps_[shape.corner];
    switch (shape.kind) {
      case Shape::kSteady:
      case Shape::kLate:
        return std::max(since_corner, 0.0);
      case Shape::kFilled:
        return std::min(since_corner, 0.0);
      case Shape::kOneJump:
        return i >= shape.corner ? 1 : 0;
      case Shape::kStairs:
        break;
    }
    const size_t stairs = (i + shape.period - shape.corner) / shape.period;
    return static_cast<double>(stairs) *
           (steps_[shape.corner + shape.period] - steps_[shape.corner]);
  }

  std::span<const double> steps_;
  std::vector<size_t> piece_ends_;
  std::vector<double> bytes_;
  double flat_error_ = 0;
  ShapeFit best_;
};

// Tries the shapes with two to eight stairs. A straight line fits more stairs well enough.
void TryStairs(size_t count, ShapeFitter& fitter) {
  const size_t stride = count / 64 + 1;
  for (size_t period = std::max<size_t>(count / 8, 2); period + 1 < count; period += stride) {
    for (size_t corner = 1; corner <= period && corner + period < count; corner += stride) {
      fitter.Try({Shape::kStairs, corner, period}, kPriceOfStairs);
    }
  }
}

}  // namespace

std::optional<FittedRise> FitRise(std::span<const double> steps, std::span<const double> bytes,
                                  std::span<const size_t> jumps) {
  const size_t count = steps.size();
  if (count < kLeastFittedLevels + jumps.size()) return std::nullopt;
  ShapeFitter fitter(steps, bytes, jumps);
  fitter.Try({Shape::kSteady}, 0);
  for (size_t corner = 1; corner < count; ++corner) {
    const size_t after = count - 1 - corner;
    fitter.Try({Shape::kOneJump, corner}, kPriceOfAJump);
    if (after >= 3) fitter.Try({Shape::kLate, corner}, kPriceOfALateStart);
    if (after >= std::max<size_t>(3, count / 8))
      fitter.Try({Shape::kFilled, corner}, kPriceOfFilling);
  }
  // With few levels the noise is poorly estimated, so the slope must be more significant.
  const double least_significance = 3.8 + 10 / fitter.freedom();
  if (fitter.Significance() < least_significance / 2) return std::nullopt;
  TryStairs(count, fitter);
  const Shape& shape = fitter.best().shape;
  if (shape.grows()) {
    if (fitter.Significance() < least_significance) return std::nullopt;
    return FittedRise{fitter.best().slope, shape.kind == Shape::kLate ? shape.corner : 0};
  }
  // The best shape levels off, but a slower leak may go on after that: fit the rest again.
  std::vector<size_t> later_jumps;
  for (const size_t jump : jumps) {
    if (jump > shape.corner) later_jumps.push_back(jump - shape.corner);
  }
  std::optional<FittedRise> rise =
      FitRise(steps.subspan(shape.corner), bytes.subspan(shape.corner), later_jumps);
  if (rise) rise->first += shape.corner;
  return rise;
}

}  // namespace truepeak

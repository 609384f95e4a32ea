#include "analysis/growth/trend.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/growth/least_squares.h"

namespace truepeak {
namespace {

using Positions = std::vector<size_t>;

double Quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const auto place =
      values.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

// The steps and levels as doubles, with the steps counted from the first.
struct LevelCurve {
  explicit LevelCurve(std::span<const StepLevel> levels) {
    for (const StepLevel& level : levels) {
      steps.push_back(static_cast<double>(level.step - levels.front().step));
      bytes.push_back(static_cast<double>(level.bytes));
    }
  }

  size_t size() const { return steps.size(); }

  std::vector<double> steps;
  std::vector<double> bytes;
};

// The floor of a curve: at each position, the lowest level from there on. A dip of a single step,
// such as an epoch's small last batch, does not lower the floor.
std::vector<double> FloorOf(const std::vector<double>& bytes) {
  std::vector<double> floor = bytes;
  for (size_t i = bytes.size(); i-- > 1;) {
    const bool is_last = i + 1 == bytes.size();
    floor[i] = std::max(bytes[i], is_last ? bytes[i - 1] : std::min(bytes[i - 1], bytes[i + 1]));
    if (!is_last) floor[i] = std::min(floor[i], floor[i + 1]);
  }
  floor[0] = std::min(floor[0], floor[1]);
  return floor;
}

// Goes through the rises of the curve's floor (see FloorOf) from the largest down. Rises of about
// one size either recur, and are the growth, or are set aside as one-off jumps. If only rises
// smaller than the noise are left, FitRise decides.
class RiseFinder {
 public:
  explicit RiseFinder(std::span<const StepLevel> levels) : curve_(levels), gains_(levels.size()) {
    const std::vector<double> floor = FloorOf(curve_.bytes);
    std::vector<double> above_floor;
    for (size_t i = 0; i < floor.size(); ++i) {
      gains_[i] = i == 0 ? 0 : floor[i] - floor[i - 1];
      above_floor.push_back(std::abs(curve_.bytes[i] - floor[i]));
    }
    noise_bytes_ = Quantile(above_floor, 0.9);
  }

  std::optional<Trend> Find() {
    for (Positions rises; !(rises = LargestRises()).empty();) {
      if (!Recur(rises)) rises = WithSmallerRisesIfTheyRecur(rises);
      if (!Recur(rises)) {
        SetAside(rises);
      } else if (const Positions early = EarlyRisesIfSlowing(rises); !early.empty()) {
        SetAside(early);
      } else {
        // If rises are spaced out, the first is not in the rate and may be warm-up: call it a jump.
        if (rises[1] > rises[0] + 1) AddJumps({rises[0]});
        return TrendFrom(rises.front() - 1, RateOf(rises));
      }
    }
    if (noise_bytes_ == 0) return std::nullopt;
    const std::optional<FittedRise> fitted = FitRise(curve_.steps, curve_.bytes, jumps_);
    return fitted ? TrendFrom(fitted->first, fitted->bytes_per_step) : std::nullopt;
  }

 private:
  // The positions of the rises within `factor` of the largest. Empty if they could be noise.
  Positions LargestRises(double factor = 4) const {
    const double least_bytes = std::ranges::max(gains_) / factor;
    Positions rises;
    if (least_bytes <= 1.5 * noise_bytes_) return rises;
    for (size_t i = 0; i < gains_.size(); ++i) {
      if (gains_[i] >= least_bytes) rises.push_back(i);
    }
    return rises;
  }

  // An occasional leak may have blocks of any size, whose largest alone show no pattern. So this
  // adds smaller rises, if they are sparse and recur. A leak in every step is found without this.
  Positions WithSmallerRisesIfTheyRecur(const Positions& largest) const {
    const Positions more = LargestRises(20);
    const bool are_sparse = more.size() >= 4 && 2 * more.size() < gains_.size();
    return are_sparse && Recur(more) ? more : largest;
  }

  double StepsBetween(size_t first, size_t last) const {
    return curve_.steps[last] - curve_.steps[first];
  }

  double GainBetween(size_t first, size_t last) const {
    const auto gains = std::span(gains_).subspan(first + 1, last - first);
    return std::reduce(gains.begin(), gains.end());
  }

  // Bytes a step from just after the first rise to just after the last: a whole number of periods.
  double RateOf(const Positions& rises) const {
    return GainBetween(rises.front(), rises.back()) / StepsBetween(rises.front(), rises.back());
  }

  // Whether the rises still go on: the time since the last rise is not far above the earlier gaps.
  bool Recur(const Positions& rises) const {
    if (rises.size() < 2) return false;
    const size_t end = curve_.size() - 1;
    const double wait = StepsBetween(rises.back(), end);
    double longest_gap = 0;
    for (size_t i = 1; i < rises.size(); ++i) {
      longest_gap = std::max(longest_gap, StepsBetween(rises[i - 1], rises[i]));
    }
    if (rises.size() > 2) {
      // If the gaps are irregular, the next gap may well be longer than any so far.
      const double mean_gap =
          StepsBetween(rises.front(), rises.back()) / static_cast<double>(rises.size() - 1);
      const bool is_irregular = longest_gap > 1.5 * mean_gap && mean_gap >= 2 && rises.size() > 3;
      return wait < 2 * longest_gap || (is_irregular && wait < 4 * mean_gap) ||
             GainBetween(rises.back(), end) > RateOf(rises) * wait / 2;
    }
    // Just two rises are a pattern only if they are alike, and their period fits the whole phase.
    const auto [smaller, larger] = std::minmax(gains_[rises[0]], gains_[rises[1]]);
    return 3 * smaller >= 2 * larger && wait < 1.25 * longest_gap &&
           StepsBetween(0, rises.front()) < 2 * longest_gap;
  }

  // The rises in the first half, if the second half gains far less. A cache fills ever more slowly,
  // and only its later rises tell its present rate.
  Positions EarlyRisesIfSlowing(Positions rises) const {
    const size_t first = rises.front() - 1, end = curve_.size() - 1, middle = (first + end) / 2;
    if (rises.size() == 2 || GainBetween(middle, end) >= GainBetween(first, end) / 4) return {};
    // Sparse rises may be few or small in the second half by chance, which is no sign of slowing.
    const size_t count = rises.size();
    std::erase_if(rises, [middle](size_t rise) { return rise > middle; });
    const bool by_chance = 2 * rises.size() < middle - first && count - rises.size() >= 2;
    return by_chance ? Positions() : rises;
  }

  // Marks `rises` as jumps, and lowers the gain at each to what the other steps usually gain.
  void SetAside(const Positions& rises) {
    std::vector<double> others;
    for (size_t i = 1; i < gains_.size(); ++i) {
      if (!std::ranges::binary_search(rises, i) && gains_[i] < gains_[rises.front()]) {
        others.push_back(gains_[i] / StepsBetween(i - 1, i));
      }
    }
    const double usual_rate = Quantile(others, 0.5);
    for (const size_t rise : rises) {
      // Each gain is at least halved, so that the loop in Find() comes to an end.
      gains_[rise] = std::min(gains_[rise] / 2, usual_rate * StepsBetween(rise - 1, rise));
    }
    AddJumps(rises);
  }

  void AddJumps(const Positions& rises) {
    jumps_.insert(jumps_.end(), rises.begin(), rises.end());
    std::ranges::sort(jumps_);
    jumps_.erase(std::unique(jumps_.begin(), jumps_.end()), jumps_.end());
  }

  std::optional<Trend> TrendFrom(size_t first, double bytes_per_step) const {
    if (bytes_per_step < 1) return std::nullopt;
    return Trend{std::llround(bytes_per_step), first, curve_.size() - 1, jumps_, std::nullopt};
  }

  LevelCurve curve_;
  // By position: how much higher the floor is than at the previous position.
  std::vector<double> gains_;
  // How far the levels usually are from their floor. It is 0 if they never fall.
  double noise_bytes_ = 0;
  Positions jumps_;
};

// The positions at which a sawtooth's climbs begin: 0, and each position after a large fall,
// followed by the curve's size. Empty if no fall is much larger than the levels' usual move.
Positions StartsOfClimbs(const LevelCurve& curve, double least_drop_bytes) {
  std::vector<double> moves;
  double largest_drop = 0, largest_rise = 0;
  for (size_t i = 1; i < curve.size(); ++i) {
    const double move = curve.bytes[i] - curve.bytes[i - 1];
    moves.push_back(std::abs(move));
    largest_drop = std::max(largest_drop, -move);
    // Ignore rises in the first two moves, which may still be warm-up.
    if (i > 2) largest_rise = std::max(largest_rise, move);
  }
  // If the level rises as suddenly as it falls, that is a spike or a dip, not a sawtooth.
  if (largest_drop < least_drop_bytes || largest_rise > 0.6 * largest_drop) return {};
  const double least_bytes = std::max(largest_drop / 4, 2.5 * Quantile(moves, 0.5));
  Positions starts = {0};
  for (size_t i = 1; i < curve.size(); ++i) {
    if (curve.bytes[i - 1] - curve.bytes[i] >= least_bytes) starts.push_back(i);
  }
  // A single fall in the very last step may only be a small last batch.
  if (starts.size() == 1 || starts[1] + 1 == curve.size()) return {};
  starts.push_back(curve.size());
  return starts;
}

// The slope of parallel lines through the climbs, if such lines follow them closely.
std::optional<double> CommonSlope(const LevelCurve& curve, const Positions& starts) {
  double step_variance = 0, byte_variance = 0, covariance = 0;
  for (size_t climb = 0; climb + 1 < starts.size(); ++climb) {
    const size_t count = starts[climb + 1] - starts[climb];
    const auto steps = std::span(curve.steps).subspan(starts[climb], count);
    const auto bytes = std::span(curve.bytes).subspan(starts[climb], count);
    const double mean_step = std::reduce(steps.begin(), steps.end()) / static_cast<double>(count);
    const double mean_bytes = std::reduce(bytes.begin(), bytes.end()) / static_cast<double>(count);
    for (size_t i = 0; i < count; ++i) {
      step_variance += std::pow(steps[i] - mean_step, 2);
      byte_variance += std::pow(bytes[i] - mean_bytes, 2);
      covariance += (steps[i] - mean_step) * (bytes[i] - mean_bytes);
    }
  }
  constexpr double kLeastExplainedShare = 0.7;
  if (covariance <= 0 ||
      covariance * covariance < kLeastExplainedShare * step_variance * byte_variance) {
    return std::nullopt;
  }
  return covariance / step_variance;
}

}  // namespace

std::optional<Trend> FindLastingRise(std::span<const StepLevel> levels) {
  return levels.size() < 3 ? std::nullopt : RiseFinder(levels).Find();
}

std::optional<Trend> FindSawtooth(std::span<const StepLevel> levels, int64_t least_drop_bytes) {
  constexpr size_t kLeastClimbLevels = 4;
  if (levels.size() < 2 * kLeastClimbLevels) return std::nullopt;
  const LevelCurve curve(levels);
  const Positions starts = StartsOfClimbs(curve, static_cast<double>(least_drop_bytes));
  if (starts.empty()) return std::nullopt;
  const std::optional<double> slope = CommonSlope(curve, starts);
  if (!slope || *slope < 1) return std::nullopt;

  Trend trend{std::llround(*slope), 0, 0, {}, std::nullopt};
  std::vector<double> drops, lengths;
  for (size_t climb = 0; climb + 1 < starts.size(); ++climb) {
    const size_t first = starts[climb], next = starts[climb + 1];
    if (next - 1 - first > trend.last - trend.first) {
      trend.first = first;
      trend.last = next - 1;
    }
    if (next == curve.size()) break;
    drops.push_back(curve.bytes[next - 1] - curve.bytes[next]);
    lengths.push_back(curve.steps[next] - curve.steps[first]);
  }
  // Leave out the first climb's length, since that climb may have begun before the first level.
  if (lengths.size() > 1) lengths.erase(lengths.begin());
  if (trend.last - trend.first + 1 < kLeastClimbLevels) return std::nullopt;
  trend.sawtooth = {std::llround(Quantile(drops, 0.5)),
                    static_cast<uint64_t>(Quantile(lengths, 0.5))};
  return trend;
}

}  // namespace truepeak

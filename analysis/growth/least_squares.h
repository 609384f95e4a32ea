#pragma once

#include <cstddef>
#include <optional>
#include <span>

// Finds growth under noise that hides the single rises, as batches of random sizes do. It fits a
// few shapes by least squares, and takes the simplest that explains the levels:
//
//   growth      ___/  late      /   steady      _|-   stairs
//   no growth   ____  flat     /--  filled     __|--  one jump
namespace truepeak {

struct FittedRise {
  double bytes_per_step = 0;
  // The index of the level at which the rise begins. The rise lasts to the end.
  size_t first = 0;
};

// `steps` and `bytes` have the same size. `jumps` are the sorted indices of the levels that are
// known to have been reached by a one-off jump.
std::optional<FittedRise> FitRise(std::span<const double> steps, std::span<const double> bytes,
                                  std::span<const size_t> jumps);

}  // namespace truepeak

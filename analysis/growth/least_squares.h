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
  // The position from which it rises, to the end.
  size_t first = 0;
};

// `steps` and `bytes` have the same size. `jumps` are the positions, in order, that are known to
// have been reached by a jump which is no growth.
std::optional<FittedRise> FitRise(std::span<const double> steps, std::span<const double> bytes,
                                  std::span<const size_t> jumps);

}  // namespace truepeak

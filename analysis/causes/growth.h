#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/causes/attribution.h"
#include "analysis/causes/choice.h"

namespace truepeak {

// The steps at whose ends memory is compared, spread over the later part of a phase.
struct GrowthWindow {
  const ProcessReport* process = nullptr;
  std::vector<const Step*> steps;
  // In order of interest.
  std::vector<Series> series;
};

// Of the chosen processes, the one that gains most. Without a phase in `choice.step`, it takes the
// longest. An error if none has enough steps.
absl::StatusOr<GrowthWindow> ChooseGrowthWindow(const Report& report, const Choice& choice);

struct Grower {
  // As it is at the end of the last step.
  Holder holder;
  int64_t bytes_per_step = 0;
};

struct Growth {
  Series series = 0;
  // All of the series, at the ends of the window's first and last step.
  int64_t first_bytes = 0;
  int64_t last_bytes = 0;
  // The sum over `growers`.
  int64_t bytes_per_step = 0;
  // Fastest first.
  std::vector<Grower> growers;
};

// What keeps growing: it must gain in both halves of the window, which a cache that fills once does
// not. There is one for each series of the window, and the first is the one to show.
std::vector<Growth> FindGrowth(const GrowthWindow& window, Attribution& attribution,
                               Grouping grouping);

}  // namespace truepeak

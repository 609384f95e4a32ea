#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "analysis/advise/advise.h"
#include "analysis/advise/lifetimes.h"

namespace truepeak::advice {

// What a change costs the user, from least to most.
enum class Price : uint8_t {
  kNothing,
  kHalfTheBatch,
  kMoreCompute,
  kSmallBatches,
  kNewCode,
  kMoreCards
};

inline constexpr char kNoCost[] = "no cost";

// A change that can be made to one job.
struct Remedy {
  struct Dose {
    // With only the id and the texts filled in.
    Suggestion words;
    std::function<void(Lifetimes&)> apply;
    Price price = Price::kNothing;
  };

  // From mild to strong, as a half, a quarter and an eighth of the batch. Never empty.
  std::vector<Dose> doses;
};

// The changes that apply to a job with these steps, in an order in which they can all be made.
// Some may lower no peak.
std::vector<Remedy> RemediesFor(std::span<const Lifetimes> steps, const JobTraits& traits,
                                std::optional<uint32_t> world_size, bool on_device);

// This changes no block, and only lets the pool waste less.
Suggestion ExpandableSegments();

}  // namespace truepeak::advice

#pragma once

#include <ostream>
#include <vector>

#include "analysis/explain/growers.h"
#include "tools/writers/explanation.h"

// The answer of `truepeak explain --growth`, and its short form in the exit report.
namespace truepeak {

struct GrowthAnswer {
  GrowthSum sum;
  std::vector<Grower> growers;
};

// First `chosen`. Then each other series of the same process and phase that is worth a remark.
std::vector<GrowthAnswer> AnswersOfGrowth(const GrowthSum& chosen, const Choice& choice,
                                          GrowerFinder& finder, const ParallelRunner& runner);

Document ExplainGrowth(const Report& report, const std::vector<GrowthAnswer>& answers,
                       const Choice& choice, const HolderStyle& style);
void WriteGrowthJson(const Report& report, const std::vector<GrowthAnswer>& answers,
                     const Choice& choice, std::ostream& out);

// What grows, and the lines that add most. Nothing if no growth matters.
Document GrowthInBrief(const Report& report, Symbols& symbols);

}  // namespace truepeak

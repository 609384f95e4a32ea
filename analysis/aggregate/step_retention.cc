#include "analysis/aggregate/step_retention.h"

#include <algorithm>

#include "analysis/model/statistics.h"

namespace truepeak {
namespace {

using StepList = std::vector<const Step*>;

// The earliest of equals, for each series that any of them has.
void AddHighest(const StepList& steps, StepList& kept) {
  struct Highest {
    int64_t bytes;
    const Step* step;
  };
  std::vector<Highest> by_place;
  for (const Step* step : steps) {
    for (size_t i = 0; i < step->entries.size(); ++i) {
      const int64_t bytes = step->entries[i].figures.peak;
      if (i == by_place.size()) by_place.push_back({bytes, step});
      if (bytes > by_place[i].bytes) by_place[i] = {bytes, step};
    }
  }
  for (const Highest& highest : by_place) kept.push_back(highest.step);
}

void AddByIndex(const StepList& steps, uint64_t index, StepList& kept) {
  const auto found = std::ranges::lower_bound(steps, index, {}, &Step::index);
  if (found != steps.end() && (*found)->index == index) kept.push_back(*found);
}

void AddLandmarks(const Phase& phase, const ProcessReport& process, StepList& kept) {
  const StepList& steps = phase.steps;
  kept.insert(kept.end(), {steps.front(), steps.back()});
  AddHighest(steps, kept);
  const Step* last_whole = steps.front();
  bool asynchronous = false;
  for (const Step* step : steps) {
    if (!step->partial) last_whole = step;
    if (step->partial || (step->asynchronous && !asynchronous)) kept.push_back(step);
    asynchronous |= step->asynchronous;
  }
  kept.push_back(last_whole);
  for (const FailedAllocation& failure : process.failures) {
    if (failure.phase == phase.name) AddByIndex(steps, failure.index, kept);
  }
}

}  // namespace

void KeepLandmarks(ProcessReport& process, const StepRetentionPolicy& retention) {
  StepList kept = retention.also_keep ? retention.also_keep(process) : StepList();
  for (const Phase& phase : PhasesOf(process)) {
    AddLandmarks(phase, process, kept);
    if (retention.named_index) AddByIndex(phase.steps, *retention.named_index, kept);
  }
  std::ranges::sort(kept);
  kept.erase(std::unique(kept.begin(), kept.end()), kept.end());
  // Copies, so that no block is left in the middle of the others' memory.
  std::vector<Step> steps;
  steps.reserve(kept.size());
  for (const Step* step : kept) steps.push_back(*step);
  process.omitted_steps += process.steps.size() - steps.size();
  process.steps = std::move(steps);
}

void KeepSteps(ProcessReport& process, const std::function<bool(const std::string&)>& wanted) {
  std::erase_if(process.steps, [&](const Step& step) { return !wanted(step.phase); });
  std::erase_if(process.growth, [&](const auto& phase) { return !wanted(phase.first); });
  process.omitted_steps = 0;
  for (const Phase& phase : PhasesOf(process)) {
    process.omitted_steps += phase.step_count() - phase.steps.size();
  }
}

}  // namespace truepeak

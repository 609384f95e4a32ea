#include "analysis/gate/measure.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "analysis/abridge.h"
#include "analysis/causes/growth.h"
#include "analysis/gate/line_highs.h"

namespace truepeak::gate {
namespace {

// One process's bid for a figure, on one device.
struct Candidate {
  Figure figure;
  const ProcessReport* process = nullptr;
  // Those that its lines are read from. None for a sampled series.
  std::vector<Moment> moments;
  // For a peak: the step or stretch that it is in, unless that is in pieces.
  std::optional<Stretch> stretch;
  // For a peak of a process with steps: where its step or stretch ended.
  std::optional<uint64_t> end_event;
  // For growth: the steps that the moments end.
  std::vector<const Step*> steps;
};

bool HasSteps(const ProcessReport& process) { return !process.steps.empty(); }

// A process that has a malloc of its own has no heap figure, which is not the same as a small one.
bool HidesItsHeap(const ProcessReport& process) {
  return !process.peaks.empty() && !process.peaks.contains(kHostHeap);
}

// The steps of a phase that decide its figures in one series. Each is null if there is none.
struct DecidingSteps {
  const Step* highest_in_warmup = nullptr;
  const Step* highest_later = nullptr;
  // The two between which the warm-up ends. The rest are found from them.
  const Step* last_in_warmup = nullptr;
  const Step* first_later = nullptr;
  std::vector<const Step*> for_growth;
};

DecidingSteps FindDeciding(const ProcessReport& process, const Phase& phase, Series series,
                           uint64_t warmup_steps) {
  const auto highest = [series](std::span<const Step* const> steps) -> const Step* {
    if (steps.empty()) return nullptr;
    return std::ranges::max(steps, {}, [series](const Step* one) { return one->Of(series).peak; });
  };
  const auto end = phase.steps.end();
  const auto known =
      std::ranges::find_if(phase.steps, [series](const Step* one) { return one->Knows(series); });
  const auto later =
      std::find_if(known, end, [&](const Step* one) { return one->index >= warmup_steps; });
  // SpreadSteps leaves out one step of warm-up by itself.
  return {highest({known, later}), highest({later, end}), later != known ? later[-1] : nullptr,
          later != end ? *later : nullptr, SpreadSteps(process, {later - (later != known), end})};
}

bool IsInThePlan(Series series, const Plan& plan) {
  return std::ranges::any_of(plan.series, [&](auto& name) { return SeriesMatches(series, name); });
}

std::vector<const Step*> StepsToMeasure(const ProcessReport& process, const Plan& plan) {
  std::vector<const Step*> steps;
  const std::vector<Phase> phases = PhasesOf(process);
  for (const auto& entry : process.peaks) {
    if (!IsInThePlan(entry.first, plan)) continue;
    for (const Phase& phase : phases) {
      const DecidingSteps own = FindDeciding(process, phase, entry.first, plan.warmup_steps);
      steps.insert(steps.end(),
                   {own.highest_in_warmup, own.highest_later, own.last_in_warmup, own.first_later});
      steps.insert(steps.end(), own.for_growth.begin(), own.for_growth.end());
    }
  }
  std::erase(steps, nullptr);
  return steps;
}

// A stack that always holds the same changes no line's slope, and most ranks have few others. They
// are then spared the work of naming them.
std::vector<Snapshot> WithoutSteadyHolders(std::span<const Snapshot> snapshots) {
  // How many of the snapshots have a stack with so many bytes.
  absl::flat_hash_map<std::pair<StackId, int64_t>, size_t> counts;
  for (const Snapshot& snapshot : snapshots) {
    for (const Holding& holding : snapshot.holdings) ++counts[{holding.stack, holding.bytes}];
  }
  std::vector<Snapshot> changing(snapshots.begin(), snapshots.end());
  for (Snapshot& snapshot : changing) {
    std::erase_if(snapshot.holdings, [&](const Holding& holding) {
      return counts[{holding.stack, holding.bytes}] == snapshots.size();
    });
  }
  return changing;
}

class Measurer {
 public:
  Measurer(const Report& report, Profile& profile)
      : report_(report),
        profile_(profile),
        has_steps_(std::ranges::any_of(report.processes, HasSteps)),
        main_processes_(std::ranges::count(report.processes, Role::kMain, &ProcessReport::role)) {}

  void AddSeries(const std::string& name) {
    const bool of_the_job = name.starts_with(kJobPrefix);
    const std::string pattern = name.substr(of_the_job ? kJobPrefix.size() : 0);
    bool partly_hidden = false;
    for (const ProcessReport& process : report_.processes) {
      if (!SeriesMatches(kHostHeap, pattern) || !HidesItsHeap(process)) continue;
      // What is left would be the figures of its shell.
      if (has_steps_ ? HasSteps(process) : process.role == Role::kMain) return;
      partly_hidden = true;
    }
    if (of_the_job) return AddJobTotal(name, pattern);
    for (const ProcessReport& process : report_.processes) {
      for (const auto& [series, peak] : process.peaks) {
        if (SeriesMatches(series, name)) AddProcess(process, series, name);
      }
    }
    if (!partly_hidden) return;
    for (const Kind kind : {Kind::kWorkers, Kind::kRun}) {
      accuracies_[{kind, "", name}] = Accuracy::kApproximate;
    }
  }

  void Finish(Symbols& symbols, const Crew& crew) {
    // A peak's size is known already, so only the highest needs its lines.
    std::map<const ProcessReport*, std::vector<Candidate*>> by_process;
    for (auto& [subject, rivals] : candidates_) {
      for (Candidate& candidate :
           subject.kind == Kind::kGrowth ? std::span(rivals) : std::span(&Highest(rivals), 1)) {
        if (candidate.process != nullptr) by_process[candidate.process].push_back(&candidate);
      }
    }
    const std::vector<std::pair<const ProcessReport*, std::vector<Candidate*>>> tasks(
        by_process.begin(), by_process.end());
    crew.ForEach("finding lines", tasks.size(), [&](size_t i) {
      CountStepsSoFar(*tasks[i].first, tasks[i].second);
      FindLines(*tasks[i].first, tasks[i].second, symbols);
    });
    for (auto& [subject, rivals] : candidates_) {
      Figure& figure = profile_.figures.emplace_back(Highest(rivals).figure);
      figure.accuracy = accuracies_[subject];
      RankFigures ranks;
      for (const Candidate& one : rivals) {
        if (one.process != nullptr) ranks.Add(*one.process, one.figure.bytes);
      }
      figure.spread = ranks.ToSpread();
    }
  }

 private:
  static Candidate& Highest(std::vector<Candidate>& rivals) {
    return *std::ranges::max_element(rivals, {}, [](const Candidate& one) {
      return std::pair(one.figure.bytes, Precedence(one.process));
    });
  }

  static void CountStepsSoFar(const ProcessReport& process,
                              const std::vector<Candidate*>& candidates) {
    std::shared_ptr<const ProcessReport> whole;
    for (Candidate* candidate : candidates) {
      if (!candidate->end_event) continue;
      if (whole == nullptr) whole = WithAllSteps(process);
      for (const Step& step : whole->steps) {
        if (step.end_event > *candidate->end_event) break;
        ++candidate->figure.origin.steps_so_far[step.phase];
      }
    }
  }

  static void FindLines(const ProcessReport& process, std::vector<Candidate*> candidates,
                        Symbols& symbols) {
    std::erase_if(candidates, [](const Candidate* one) { return one->moments.empty(); });
    if (candidates.empty()) return;
    std::vector<Moment> moments;
    std::vector<Stretch> stretches;
    for (const Candidate* candidate : candidates) {
      if (candidate->stretch) stretches.push_back(*candidate->stretch);
      moments.insert(moments.end(), candidate->moments.begin(), candidate->moments.end());
    }
    const std::vector<Snapshot> snapshots = TakeSnapshots(process, moments);
    Attribution attribution(*process.file, symbols);
    const auto highs = FindLineHighs(*process.file, stretches, attribution);
    auto next_highs = highs.begin();
    std::span<const Snapshot> rest = snapshots;
    for (Candidate* candidate : candidates) {
      const std::span<const Snapshot> own = rest.first(candidate->moments.size());
      rest = rest.subspan(own.size());
      if (candidate->steps.empty()) {
        candidate->figure.lines =
            LinesOf(attribution.GroupEachLayer(own.front(), Grouping::kLine),
                    candidate->stretch ? *next_highs++ : std::span<const Line>());
        continue;
      }
      // A limit may be lower than the small blocks' usual drift, so all of it counts.
      Growth growth =
          GrowthOf(WithoutSteadyHolders(own), candidate->steps, attribution, Grouping::kLine,
                   /*least_stackless_bytes=*/1);
      std::vector<Holder> holders;
      for (Grower& grower : growth.growers) {
        holders.emplace_back(std::move(grower.holder)).bytes = grower.bytes_per_step;
      }
      candidate->figure.bytes = growth.bytes_per_step;
      candidate->figure.lines = LinesOf(holders);
    }
  }

  void AddJobTotal(const std::string& name, const std::string& pattern) {
    for (const auto& [series, peak] : report_.JobPeaks()) {
      if (!SeriesMatches(series, pattern)) continue;
      const Subject subject{Kind::kRun, "", name};
      Figure& figure = candidates_[subject].emplace_back().figure;
      figure.subject = subject;
      figure.bytes = peak.bytes;
      accuracies_[subject] = peak.accuracy;
    }
  }

  void AddProcess(const ProcessReport& process, Series series, const std::string& name) {
    const std::optional<PeakLocation> highest = LocatePeak(process, series);
    AddPeak({Kind::kRun, "", name}, highest);
    if (process.role == Role::kWorker) AddPeak({Kind::kWorkers, "", name}, highest);
    if (!HasSteps(process) || profile_.asynchronous) return;

    for (const Outside outside : {kStartup, kBetween, kShutdown}) {
      const std::optional<Window>& window = process.outside[outside];
      if (!window || !window->Knows(series)) continue;
      AddPeak({Kind::kPeak, std::string(kOutsideNames[outside]), name},
              PeakLocation{&process, series, window->Of(series), nullptr, outside});
    }
    for (const Phase& phase : PhasesOf(process)) {
      const DecidingSteps steps = FindDeciding(process, phase, series, profile_.warmup_steps);
      AddStep({Kind::kWarmup, phase.name, name}, process, series, steps.highest_in_warmup);
      AddStep({Kind::kPeak, phase.name, name}, process, series, steps.highest_later);
      AddGrowth({Kind::kGrowth, phase.name, name}, process, series, steps.for_growth);
    }
  }

  void AddStep(const Subject& subject, const ProcessReport& process, Series series,
               const Step* step) {
    if (step != nullptr) AddPeak(subject, PeakLocation{&process, series, step->Of(series), step});
  }

  void AddPeak(const Subject& subject, const std::optional<PeakLocation>& peak) {
    if (!peak) return;
    Candidate& candidate = Enter(subject, *peak->process, peak->series);
    candidate.figure.bytes = std::max<int64_t>(peak->figures.peak, 0);
    if (!IsSampled(peak->series)) {
      candidate.moments = {Moment::PeakOf(peak->window(), peak->series)};
      if (peak->step != nullptr || peak->outside != kBetween) {
        candidate.stretch = {&peak->window(), peak->series};
      }
    }
    if (!HasSteps(*peak->process) || profile_.asynchronous) return;
    Origin& origin = candidate.figure.origin;
    origin.phase = peak->step != nullptr ? peak->step->phase : kOutsideNames[peak->outside];
    if (peak->step != nullptr) origin.step = peak->step->index;
    candidate.end_event = peak->window().end_event;
  }

  void AddGrowth(const Subject& subject, const ProcessReport& process, Series series,
                 const std::vector<const Step*>& steps) {
    if (steps.empty()) return;
    Candidate& candidate = Enter(subject, process, series);
    Origin& origin = candidate.figure.origin;
    origin.phase = subject.phase;
    origin.first_step = steps.front()->index;
    origin.step = steps.back()->index;
    if (IsSampled(series)) {
      std::vector<int64_t> ends;
      ends.reserve(steps.size());
      for (const Step* step : steps) ends.push_back(step->Of(series).end);
      candidate.figure.bytes = std::max<int64_t>(SlopeOf(ends, steps), 0);
      return;
    }
    candidate.steps = steps;
    for (const Step* step : steps) candidate.moments.push_back(Moment::EndOf(*step, series));
  }

  Candidate& Enter(const Subject& subject, const ProcessReport& process, Series series) {
    accuracies_[subject] = std::max(accuracies_[subject], process.peaks.at(series).accuracy);
    Candidate& candidate = candidates_[subject].emplace_back();
    candidate.process = &process;
    candidate.figure.subject = subject;
    Origin& origin = candidate.figure.origin;
    origin.rank = process.rank;
    if (process.role != Role::kMain || (!process.rank && main_processes_ > 1)) {
      origin.pid = process.info.pid();
    }
    if (IsCuda(series) && subject.series != SeriesName(series)) origin.device = OrdinalOf(series);
    return candidate;
  }

  const Report& report_;
  Profile& profile_;
  bool has_steps_;
  size_t main_processes_;
  std::map<Subject, std::vector<Candidate>> candidates_;
  // The worst of any candidate: one that is too low may be the true highest.
  std::map<Subject, Accuracy> accuracies_;
};

}  // namespace

Profile Measure(const Report& report, Symbols& symbols, const Plan& plan, const Crew& crew) {
  Profile profile;
  static_cast<Plan&>(profile) = plan;
  std::set<uint32_t> ranks;
  for (const ProcessReport& process : report.processes) {
    if (process.rank) ranks.insert(*process.rank);
    if (process.info.stacks() == trace::NO_STACKS) profile.stacks = "none";
    if (process.info.stacks() == trace::ALL_STACKS) profile.stacks = "all";
    for (const Step& step : process.steps) {
      profile.steps[step.phase] = std::max(profile.steps[step.phase], step.index + 1);
      profile.asynchronous |= step.asynchronous;
    }
  }
  if (!ranks.empty()) {
    profile.ranks = ranks.size();
    profile.lowest_rank = *ranks.begin();
  }

  Measurer measurer(report, profile);
  for (const std::string& name : plan.series) measurer.AddSeries(name);
  measurer.Finish(symbols, crew);
  std::ranges::sort(profile.figures, InReadingOrder, &Figure::subject);
  return profile;
}

Abridgement AbridgementFor(const Plan& plan) {
  return {.also_keep = [&plan](const ProcessReport& one) { return StepsToMeasure(one, plan); },
          .warmup_steps = plan.warmup_steps,
          .wants_holders = [&plan](Series series) { return IsInThePlan(series, plan); }};
}

uint64_t StepsForGrowth(uint64_t warmup_steps) {
  return kLeastGrowthSteps - 1 + std::max<uint64_t>(warmup_steps, 1);
}

}  // namespace truepeak::gate

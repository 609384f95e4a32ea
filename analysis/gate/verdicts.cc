#include "analysis/gate/verdicts.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "analysis/gate/allowances.h"
#include "analysis/gate/changes.h"
#include "analysis/gate/measure.h"
#include "analysis/model/narrow.h"

namespace truepeak::gate {
namespace {

constexpr char kAsynchronous[] = "this run's steps are asynchronous; record with --sync-steps";

Verdict VerdictOn(const Subject& subject, const Figure* figure) {
  Verdict verdict;
  verdict.subject = subject;
  verdict.figure = figure;
  return verdict;
}

std::string WhyMissing(const Subject& subject, const Profile& run) {
  if (!run.Measured(subject.series)) return subject.series + " was not measured in this run";
  if (subject.kind == Kind::kWorkers) return "this run has no worker with " + subject.series;
  if (run.asynchronous) return kAsynchronous;
  if (run.steps.empty()) return "this run has no steps";
  if (!subject.phase.empty() && !run.steps.contains(subject.phase)) {
    constexpr size_t kMostListedPhases = 32;
    return run.steps.size() > kMostListedPhases
               ? absl::StrCat("this run has no phase '", subject.phase, "'")
               : std::string(NoSuch("phase", subject.phase, run.Parts()).message());
  }
  const std::string phase = subject.phase.empty() ? "a phase" : subject.phase;
  if (subject.kind == Kind::kGrowth) {
    return absl::StrCat("growth needs ", StepsForGrowth(run.warmup_steps), " whole steps of ",
                        phase);
  }
  if (subject.kind == Kind::kPeak && run.steps.at(phase) <= run.warmup_steps) {
    return phase + " has no step after its warm-up";
  }
  return absl::StrCat(subject.series, " was not measured in those steps of ", phase);
}

// The fewest lines, and at most three, that account for most of `rise_bytes`.
std::vector<LineChange> Blame(std::vector<LineChange> changes, int64_t rise_bytes) {
  size_t count = 0;
  for (int64_t left_bytes = rise_bytes; count < std::min<size_t>(changes.size(), 3); ++count) {
    const int64_t gain_bytes = changes[count].gain_bytes();
    if (left_bytes <= rise_bytes / 5 || gain_bytes <= rise_bytes / (count == 0 ? 100 : 10)) break;
    left_bytes -= gain_bytes;
  }
  changes.resize(count);
  return changes;
}

// If the peak has moved to another moment, lines that are live only at the new moment seem to have
// gained. Each line is then compared with the most that it held in the baseline's step:
//
//              before: at the peak   before: most   now: at the peak   gain
//   line 1     500                   500            0                  -500
//   line 2     0                     400            400                0, and not 400
//   line 3     0                     0              150                150
std::vector<LineChange> GainsToBlame(const std::vector<LineChange>& changes, int64_t rise_bytes) {
  std::vector<LineChange> beyond = changes;
  int64_t lost_bytes = 0, beyond_bytes = 0;
  for (LineChange& change : beyond) {
    lost_bytes = std::min(lost_bytes - std::min<int64_t>(change.gain_bytes(), 0), kMaxSizeBytes);
    change.bytes_before = change.highest_bytes_before;
    beyond_bytes += std::max<int64_t>(change.gain_bytes(), 0);
  }
  const bool peak_moved = lost_bytes > rise_bytes / 5;
  // If few lines exceed their earlier highs, the rise comes from blocks that now overlap in time.
  if (!peak_moved || beyond_bytes < rise_bytes / 2) return changes;
  std::ranges::stable_sort(beyond, std::greater(), &LineChange::gain_bytes);
  return beyond;
}

// Drops pairs of lines of which one gains what the other loses, as when a ring buffer's slots are
// replaced. The pairs stay if the remaining lines do not account for the rise.
std::vector<LineChange> WithoutReplacements(const std::vector<LineChange>& changes,
                                            int64_t rise_bytes) {
  std::vector<LineChange> rest = changes;
  while (rest.size() > 2 && rest.back().gain_bytes() < -rise_bytes / 5) {
    const int64_t lost_bytes = -rest.back().gain_bytes();
    const auto gainer = std::ranges::find_if(rest, [&](const LineChange& one) {
      return std::abs(one.gain_bytes() - lost_bytes) <= lost_bytes / 30;
    });
    if (gainer == rest.end()) break;
    rest.erase(gainer);
    rest.pop_back();
  }
  return rest.front().gain_bytes() >= rise_bytes / 2 ? rest : changes;
}

void Decide(Verdict& verdict, int64_t allowed_bytes, const std::vector<LineChange>& changes) {
  const Figure& figure = *verdict.figure;
  verdict.allowed_bytes = allowed_bytes;
  verdict.outcome = figure.bytes > allowed_bytes ? Outcome::kFail : Outcome::kPass;
  if (verdict.outcome == Outcome::kPass) return;
  if (!changes.empty()) {
    const int64_t rise_bytes = figure.bytes - verdict.baseline->bytes;
    verdict.blamed =
        Blame(GainsToBlame(WithoutReplacements(changes, rise_bytes), rise_bytes), rise_bytes);
  }
  verdict.blames_gains = !verdict.blamed.empty();
  if (!verdict.blames_gains) verdict.blamed = Blame(CompareLines({}, figure.lines), figure.bytes);
}

// The series whose growth raises the peaks of `subject`.
std::vector<std::string> SeriesBehind(const Subject& subject) {
  const std::string name = subject.series.substr(subject.is_job_total() ? kJobPrefix.size() : 0);
  if (name == "cuda.reserved") return {name, "cuda.used"};
  return {name};
}

// The bytes that each step of `phase` adds to a figure, up to the baseline's rate of growth.
double KnownGrowth(const Subject& subject, const std::string& phase, const Profile& run,
                   const Profile& baseline) {
  int64_t most_bytes = 0;
  for (const std::string& series : SeriesBehind(subject)) {
    const Subject growth{Kind::kGrowth, phase, series};
    const Figure *before = baseline.Find(growth), *now = run.Find(growth);
    if (before == nullptr || now == nullptr) continue;
    const bool has_workers = !HasPhase(subject.kind);
    const int64_t lasting_bytes =
        (subject.kind != Kind::kWorkers ? now->bytes - now->workers_bytes : 0) +
        (has_workers ? now->workers_bytes : 0);
    most_bytes = std::max(most_bytes, std::min(before->bytes, lasting_bytes));
  }
  return static_cast<double>(most_bytes) *
         static_cast<double>(subject.is_job_total() ? run.ranks : 1);
}

// The extra allowance for a run with more steps than the baseline. Growth that the baseline also
// has raises the peaks of the extra steps, and is no regression.
int64_t GrowthOfExtraSteps(const Figure& figure, const Profile& run, const Profile& baseline) {
  if (figure.subject.is_rate()) return 0;
  double most_bytes = 0;
  for (const std::string& phase : run.growing_phases) {
    if (!baseline.steps.contains(phase)) continue;
    const auto counted = figure.origin.steps_so_far.find(phase);
    const uint64_t so_far =
        counted != figure.origin.steps_so_far.end() ? counted->second : run.steps.at(phase);
    const uint64_t steps = figure.origin.phase == phase ? so_far : run.steps.at(phase);
    // Steps that come after the peak added nothing to it.
    const uint64_t extra = std::min(so_far, steps - std::min(steps, baseline.steps.at(phase)));
    // The maximum, not the sum: a phase's growth includes what others add between its steps.
    most_bytes = std::max(
        most_bytes, KnownGrowth(figure.subject, phase, run, baseline) * static_cast<double>(extra));
  }
  return static_cast<int64_t>(std::min(most_bytes, static_cast<double>(kMaxSizeBytes)));
}

// Whether the run may lack this figure of the baseline and still pass. Workers and time outside
// steps come and go with the program: a run without them holds no memory there.
bool MayVanish(const Figure& figure, const Profile& run, const Profile& baseline) {
  const Subject& subject = figure.subject;
  if (subject.kind == Kind::kSawtooth) return true;
  // A side series may vanish: a missing phase or device is already reported for a main series.
  if (baseline.side_series.contains(subject.series) &&
      std::ranges::any_of(MainSeries(),
                          [&](auto& name) { return baseline.series.contains(name); })) {
    return true;
  }
  if (!run.Measured(subject.series) || subject.is_of_steps()) return false;
  if (subject.kind != Kind::kWorkers) return !run.asynchronous && !run.steps.empty();
  // In a job without steps, a "worker" with the run's peak is the trainer, which a script started.
  const Figure* whole = baseline.Find({Kind::kRun, "", subject.series});
  return !baseline.steps.empty() || whole == nullptr || figure.bytes < whole->bytes;
}

// Why the run's figure cannot be compared with the baseline's, or "" if it can.
std::string WhyUnlike(const Change& change, const Profile& run, const Profile& baseline) {
  if (run.ranks < baseline.ranks) {
    return absl::StrCat("this run has ", run.ranks, " of the baseline's ", baseline.ranks,
                        " ranks");
  }
  if (DifferInStepSync(run, baseline)) {
    return run.asynchronous ? kAsynchronous
                            : "the baseline's steps were asynchronous and this run's are not; make "
                              "the baseline again";
  }
  if (change.after->accuracy == Accuracy::kApproximate &&
      change.before->accuracy == Accuracy::kExact && !IsSideFigure(*change.before, baseline)) {
    return change.subject.series + " is approximate in this run and exact in the baseline";
  }
  return "";
}

// Whether the baseline lacks this figure of growth because its runs had too few steps of the phase,
// and not because the user removed the figure from the file.
bool IsGrowthOfNewSteps(const Subject& subject, const Profile& baseline) {
  if (subject.kind != Kind::kGrowth || baseline.steps.empty() || baseline.asynchronous)
    return false;
  const auto steps = baseline.steps.find(subject.phase);
  return steps == baseline.steps.end() || steps->second < StepsForGrowth(baseline.warmup_steps);
}

// Judges growth for which the baseline has no figure. A little may be warm-up, so it fails only if
// it adds much in total, beyond the known growth of other phases, which raises this phase too.
void JudgeNewGrowth(Verdict& verdict, const Profile& run, const Rules& rules) {
  const Figure& figure = *verdict.figure;
  const Profile& baseline = *rules.baseline;
  double known_bytes = static_cast<double>(SideAllowanceBytes(baseline));
  for (const std::string& phase : run.growing_phases) {
    known_bytes += KnownGrowth({Kind::kRun, "", figure.subject.series}, phase, run, baseline) *
                   static_cast<double>(run.steps.at(phase));
  }
  Figure none;
  none.subject = figure.subject;
  none.accuracy = figure.accuracy;
  const auto bytes_per_step = static_cast<int64_t>(
      std::min(known_bytes / static_cast<double>(figure.origin.compared_steps()),
               static_cast<double>(kMaxSizeBytes)));
  Decide(verdict, std::max(rules.AllowanceFor(none, figure, run), bytes_per_step), {});
}

Verdict JudgeChange(const Change& change, const Profile& run, const Rules& rules) {
  const Profile& baseline = *rules.baseline;
  const Subject& subject = change.subject;
  Verdict verdict = VerdictOn(subject, change.after);
  verdict.baseline = change.before;
  if (change.before == nullptr) {
    // A whole series is new, as when a job moves to a GPU. A pass would leave that series ungated.
    if (!baseline.Measured(subject.series) && change.after->bytes > 0 &&
        !baseline.side_series.contains(subject.series)) {
      verdict.reason =
          "the baseline has no " + subject.series + "; make it again from a run like this one";
    } else if (IsGrowthOfNewSteps(subject, baseline)) {
      JudgeNewGrowth(verdict, run, rules);
    } else {
      verdict.outcome = Outcome::kNew;
    }
  } else if (change.after == nullptr) {
    if (MayVanish(*change.before, run, baseline)) {
      verdict.outcome = Outcome::kGone;
    } else {
      verdict.reason = WhyMissing(subject, run);
    }
  } else if (verdict.reason = WhyUnlike(change, run, baseline); verdict.reason.empty()) {
    Decide(verdict,
           change.before->bytes + rules.AllowanceFor(*change.before, *change.after, run) +
               GrowthOfExtraSteps(*change.after, run, baseline),
           change.lines);
  }
  return verdict;
}

Subject SubjectOf(const Limit& limit, const Profile& run) {
  if (limit.of_growth) return {Kind::kGrowth, limit.phase, limit.series};
  // In a job without steps, the whole run is startup.
  const bool all_startup = run.steps.empty() && limit.phase == kOutsideNames[kStartup];
  if (limit.phase.empty() || all_startup) return {Kind::kRun, "", limit.series};
  for (const Kind kind : {Kind::kWorkers, Kind::kRun}) {
    Subject subject{kind, "", limit.series};
    if (limit.phase == subject.part() && !run.steps.contains(limit.phase)) return subject;
  }
  return {Kind::kPeak, limit.phase, limit.series};
}

Verdict JudgeByLimit(const Limit& limit, const Profile& run) {
  const Subject subject = SubjectOf(limit, run);
  Verdict verdict = VerdictOn(subject, nullptr);
  verdict.limit = &limit;
  for (const Figure& figure : run.figures) {
    // A limit covers warm-up and sawtooth too. A growth limit without a phase covers all phases.
    Subject as = figure.subject;
    if (as.kind == Kind::kWarmup) as.kind = Kind::kPeak;
    if (as.kind == Kind::kSawtooth) as.kind = Kind::kGrowth;
    if (limit.of_growth && limit.phase.empty()) as.phase.clear();
    if (as == subject && (verdict.figure == nullptr || figure.bytes > verdict.figure->bytes)) {
      verdict.figure = &figure;
    }
  }
  if (verdict.figure == nullptr) {
    verdict.reason = WhyMissing(subject, run);
  } else {
    Decide(verdict, limit.bytes, {});
  }
  return verdict;
}

}  // namespace

std::vector<Verdict> Judge(const Profile& run, const Rules& rules) {
  std::vector<Verdict> verdicts;
  if (rules.baseline) {
    for (const Change& change : Compare(*rules.baseline, run)) {
      if (!rules.baseline->series.contains(change.subject.series)) continue;
      // Skip a side series' peak that was measured only because a --max limit asked for it.
      if (change.before == nullptr && !change.subject.is_rate() &&
          rules.baseline->side_series.contains(change.subject.series)) {
        continue;
      }
      verdicts.push_back(JudgeChange(change, run, rules));
    }
  }
  for (const Limit& limit : rules.limits) verdicts.push_back(JudgeByLimit(limit, run));
  return verdicts;
}

}  // namespace truepeak::gate

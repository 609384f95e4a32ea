// What `check` makes of a run's figures, given a baseline or a limit.

#include "analysis/gate/verdicts.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "analysis/gate/baseline.h"

namespace truepeak::gate {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int64_t kKiB = 1 << 10;
constexpr int64_t kMiB = 1 << 20;

const Subject kWarmup{Kind::kWarmup, "train", "host.heap"};
const Subject kPeak{Kind::kPeak, "train", "host.heap"};
const Subject kGrowth{Kind::kGrowth, "train", "host.heap"};
const Subject kStartupPeak{Kind::kPeak, "startup", "host.heap"};
const Subject kRunPeak{Kind::kRun, "", "host.heap"};
const Subject kPinned{Kind::kRun, "", "host.pinned"};

// The figure of `subject`, which is added if the profile lacks it.
Figure& Set(Profile& profile, const Subject& subject, int64_t bytes) {
  auto place = std::ranges::lower_bound(profile.figures, subject, InReadingOrder, &Figure::subject);
  if (profile.Find(subject) == nullptr) place = profile.figures.emplace(place);
  place->subject = subject;
  place->bytes = bytes;
  return *place;
}

// Six steps of train: 300 MiB in the first, and 200 MiB in each of the others.
Profile Job() {
  Profile run;
  run.steps = {{"train", 6}};
  Set(run, kWarmup, 300 * kMiB);
  Set(run, kPeak, 200 * kMiB);
  Set(run, kGrowth, 0);
  Set(run, kStartupPeak, 100 * kMiB);
  Set(run, kRunPeak, 300 * kMiB);
  return run;
}

Profile JobWith(const Subject& subject, int64_t bytes) {
  Profile run = Job();
  Set(run, subject, bytes);
  return run;
}

Profile Without(const Subject& subject, Profile run) {
  std::erase_if(run.figures, [&](const Figure& figure) { return figure.subject == subject; });
  return run;
}

Rules Learned(const std::vector<Profile>& runs, const std::vector<std::string>& tolerances = {}) {
  Rules rules{MakeBaseline(runs), {}, {}};
  for (const std::string& text : tolerances) {
    rules.tolerances.push_back(ParseToleranceRule(text, /*of_growth=*/false).value());
  }
  return rules;
}

// The verdict's pointers may dangle, so tests read only its other fields.
Verdict VerdictFor(const Subject& subject, const Profile& run, const Rules& rules) {
  const std::vector<Verdict> verdicts = Judge(run, rules);
  return verdicts.at(std::ranges::find(verdicts, subject, &Verdict::subject) - verdicts.begin());
}

int64_t Allowed(const Subject& subject, const Rules& rules, const Profile& run = Job()) {
  return VerdictFor(subject, run, rules).allowed_bytes;
}

TEST(Verdicts, AFigurePassesUpToItsLimitAndFailsAByteAbove) {
  const Rules rules = Learned({Job()});
  EXPECT_EQ(VerdictFor(kPeak, JobWith(kPeak, 1), rules).outcome, Outcome::kPass);
  EXPECT_EQ(VerdictFor(kPeak, JobWith(kPeak, 204 * kMiB), rules).outcome, Outcome::kPass);
  EXPECT_EQ(VerdictFor(kPeak, JobWith(kPeak, 204 * kMiB + 1), rules).outcome, Outcome::kFail);
}

TEST(Allowances, AreTwoPercentOrOnePercentFromThreeRunsAndAtLeastAMebibyte) {
  EXPECT_EQ(Allowed(kPeak, Learned({Job(), Job()})), 204 * kMiB);
  EXPECT_EQ(Allowed(kPeak, Learned({Job(), Job(), Job()})), 202 * kMiB);
  EXPECT_EQ(Allowed(kPeak, Learned({JobWith(kPeak, 10 * kMiB)})), 11 * kMiB);
}

TEST(Allowances, NoisyRunsGiveTheirHighestAndTwiceTheirSpread) {
  EXPECT_EQ(Allowed(kPeak, Learned({Job(), JobWith(kPeak, 204 * kMiB)})), 212 * kMiB);
}

TEST(Allowances, AreTenPercentOfAFigureThatIsNotExact) {
  Profile run = Job();
  Set(run, kPeak, 200 * kMiB).accuracy = Accuracy::kSampled;
  EXPECT_EQ(Allowed(kPeak, Learned({run}), run), 220 * kMiB);
}

TEST(Allowances, OutsideStepsAreFivePercentOfTheRunsPeakUnlessAToleranceIsGiven) {
  EXPECT_EQ(Allowed(kStartupPeak, Learned({Job()})), 115 * kMiB);
  EXPECT_EQ(Allowed(kStartupPeak, Learned({Job()}, {"2%"})), 102 * kMiB);
}

TEST(Allowances, OfGrowthAreTenPercentAndAtLeast64KiBWhateverThePeaksTolerance) {
  EXPECT_EQ(Allowed(kGrowth, Learned({Job()}, {"1GiB"})), 64 * kKiB);
  EXPECT_EQ(Allowed(kGrowth, Learned({JobWith(kGrowth, 10 * kMiB)})), 11 * kMiB);
}

TEST(Allowances, AToleranceReplacesTheDefaultAndTheNoise) {
  EXPECT_EQ(Allowed(kPeak, Learned({Job()}, {"5%"})), 210 * kMiB);
  EXPECT_EQ(Allowed(kPeak, Learned({Job()}, {" 2.5 %"})), 205 * kMiB);
  EXPECT_EQ(Allowed(kPeak, Learned({Job()}, {"10 MB"})), 200 * kMiB + 10'000'000);
  EXPECT_EQ(Allowed(kPeak, Learned({Job()}, {"0"})), 200 * kMiB);
  EXPECT_EQ(Allowed(kPeak, Learned({Job(), JobWith(kPeak, 204 * kMiB)}, {"1MiB"})), 205 * kMiB);
}

TEST(Allowances, TheMostSpecificToleranceWins) {
  EXPECT_EQ(Allowed(kPeak, Learned({Job()}, {"cuda.used=50%"})), 204 * kMiB);
  Rules rules = Learned({Job()}, {"host.heap=5%", "1%"});
  EXPECT_EQ(Allowed(kPeak, rules), 210 * kMiB);
  Set(*rules.baseline, kPeak, 200 * kMiB).tolerance = ParseTolerance("3MiB").value();
  EXPECT_EQ(Allowed(kPeak, rules), 203 * kMiB);
}

TEST(Allowances, ASideSeriesGets16MiBWhichOnlyItsOwnToleranceCanLower) {
  const Profile run = JobWith(kPinned, 8 * kMiB);
  EXPECT_EQ(Allowed(kPinned, Learned({Job()}), run), 16 * kMiB);
  EXPECT_EQ(Allowed(kPinned, Learned({Job()}, {"1MiB"}), run), 16 * kMiB);
  EXPECT_EQ(Allowed(kPinned, Learned({Job()}, {"host.pinned=1MiB"}), run), kMiB);
}

TEST(Allowances, ALongerRunMayAddTheLeakThatTheBaselineHasToo) {
  const Rules rules = Learned({JobWith(kGrowth, kMiB)});
  Profile run = JobWith(kGrowth, 3 * kMiB);
  run.steps["train"] = 100;
  run.growing_phases = {"train"};
  Origin& origin = Set(run, kPeak, 0).origin;
  origin.phase = "train";
  // The peak is in step 55, so 50 steps more than the baseline has had each added the known MiB.
  origin.steps_so_far["train"] = 56;
  EXPECT_EQ(Allowed(kPeak, rules, run), 254 * kMiB);
}

TEST(Allowances, AColdCacheExcusesSmallBlocksAndHalfAsMuchAgain) {
  const auto with_small_blocks = [](int64_t bytes, uint64_t compiled_modules) {
    Profile run = Job();
    run.compiled_modules = compiled_modules;
    Set(run, kWarmup, 300 * kMiB).lines = {{"", 0, "small blocks", "", bytes, bytes}};
    return run;
  };
  const Rules rules = Learned({with_small_blocks(10 * kMiB, 0)});
  EXPECT_EQ(Allowed(kWarmup, rules, with_small_blocks(20 * kMiB, 0)), 306 * kMiB);
  EXPECT_EQ(Allowed(kWarmup, rules, with_small_blocks(20 * kMiB, 1)), 321 * kMiB);
  EXPECT_EQ(Allowed(kWarmup, rules, with_small_blocks(90 * kMiB, 1)), 338 * kMiB);
}

TEST(Verdicts, TimeOutsideStepsMayGoAndAPhaseMayCome) {
  const Subject validation{Kind::kPeak, "validation", "host.heap"};
  const Profile run = Without(kStartupPeak, JobWith(validation, kMiB));
  EXPECT_EQ(VerdictFor(kStartupPeak, run, Learned({Job()})).outcome, Outcome::kGone);
  EXPECT_EQ(VerdictFor(validation, run, Learned({Job()})).outcome, Outcome::kNew);
}

TEST(Verdicts, TheGrowthOfANewPhaseMayAdd16MiBInAll) {
  const Subject growth{Kind::kGrowth, "validation", "host.heap"};
  Profile run = Job();
  Origin& origin = Set(run, growth, 3 * kMiB).origin;
  origin.first_step = 1;
  origin.step = 9;
  const Verdict verdict = VerdictFor(growth, run, Learned({Job()}));
  EXPECT_EQ(verdict.outcome, Outcome::kFail);
  EXPECT_EQ(verdict.allowed_bytes, 2 * kMiB);
}

std::string WhyUnknown(const Subject& subject, const Profile& run, const Profile& earlier = Job()) {
  const Verdict verdict = VerdictFor(subject, run, Learned({earlier}));
  EXPECT_EQ(verdict.outcome, Outcome::kUnknown);
  return verdict.reason;
}

TEST(Verdicts, AFigureThatIsMissingNeverPasses) {
  Profile run = Without(kGrowth, Without(kPeak, Job()));
  run.steps["train"] = 1;
  EXPECT_EQ(WhyUnknown(kPeak, run), "train has no step after its warm-up");
  EXPECT_EQ(WhyUnknown(kGrowth, run), "growth needs 4 whole steps of train");
  run.steps = {{"test", 6}};
  EXPECT_THAT(WhyUnknown(kPeak, run), HasSubstr("no phase 'train'; it has test"));
  run.steps.clear();
  EXPECT_EQ(WhyUnknown(kPeak, run), "this run has no steps");
}

TEST(Verdicts, AMainSeriesThatComesOrGoesNeverPasses) {
  const Subject used{Kind::kRun, "", "cuda.used"};
  EXPECT_EQ(WhyUnknown(used, Job(), JobWith(used, kMiB)), "cuda.used was not measured in this run");
  EXPECT_THAT(WhyUnknown(used, JobWith(used, kMiB)), HasSubstr("the baseline has no cuda.used"));
}

TEST(Verdicts, RunsThatAreNotAlikeNeverPass) {
  Profile two_ranks = Job(), queued = Job(), approximate = Job();
  two_ranks.ranks = 2;
  queued.asynchronous = true;
  Set(approximate, kPeak, kMiB).accuracy = Accuracy::kApproximate;
  EXPECT_EQ(WhyUnknown(kPeak, Job(), two_ranks), "this run has 1 of the baseline's 2 ranks");
  EXPECT_THAT(WhyUnknown(kRunPeak, queued), HasSubstr("record with --sync-steps"));
  EXPECT_THAT(WhyUnknown(kRunPeak, Job(), queued), HasSubstr("make the baseline again"));
  EXPECT_THAT(WhyUnknown(kPeak, approximate), HasSubstr("approximate in this run"));
}

Verdict ByLimit(const std::string& text, const Profile& run, bool of_growth = false) {
  return Judge(run, {std::nullopt, {}, {ParseLimit(text, of_growth).value()}}).at(0);
}

TEST(Limits, OfAPhaseCountItsWarmUp) {
  EXPECT_EQ(ByLimit("train:host.heap=300MiB", Job()).outcome, Outcome::kPass);
  EXPECT_EQ(ByLimit("train:host.heap=299MiB", Job()).outcome, Outcome::kFail);
  EXPECT_EQ(ByLimit("startup:host.heap=100MiB", Job()).outcome, Outcome::kPass);
}

TEST(Limits, OnGrowthCoverEveryPhaseAndASawtooth) {
  const Profile run = JobWith({Kind::kSawtooth, "validation", "host.heap"}, 2 * kMiB);
  EXPECT_EQ(ByLimit("train:host.heap=1MiB", run, /*of_growth=*/true).outcome, Outcome::kPass);
  EXPECT_EQ(ByLimit("host.heap=1MiB", run, /*of_growth=*/true).outcome, Outcome::kFail);
}

TEST(Limits, OnWhatTheRunLacksNeverPass) {
  EXPECT_EQ(ByLimit("cuda.used=1g", Job()).reason, "cuda.used was not measured in this run");
  EXPECT_EQ(ByLimit("workers:host.heap=1g", Job()).reason, "this run has no worker with host.heap");
  EXPECT_THAT(ByLimit("test:host.heap=1g", Job()).reason, HasSubstr("no phase 'test'"));
  EXPECT_EQ(ByLimit("host.heap=1g", Without(kGrowth, Job()), /*of_growth=*/true).reason,
            "growth needs 4 whole steps of a phase");
}

struct Held {
  uint32_t line;
  int64_t mib;
  // At any moment of the step, where that is more than at the peak.
  int64_t most_mib = 0;
};

Profile Holding(const std::vector<Held>& all) {
  Profile run = Job();
  Figure& figure = Set(run, kPeak, 0);
  for (const auto& [line, mib, most_mib] : all) {
    figure.bytes += mib * kMiB;
    figure.lines.push_back(
        {"train.py", line, "main", absl::StrCat(line), mib * kMiB, std::max(mib, most_mib) * kMiB});
  }
  return run;
}

// "LINE +MIB" for each line that is blamed for the rise from `before` to `after`.
std::vector<std::string> Blamed(const std::vector<Held>& before, const std::vector<Held>& after) {
  std::vector<std::string> texts;
  for (const auto& change : VerdictFor(kPeak, Holding(after), Learned({Holding(before)})).blamed) {
    texts.emplace_back(absl::StrCat(change.line.number, " +", change.gain_bytes() / kMiB));
  }
  return texts;
}

TEST(Blame, GoesToTheFewestLinesThatExplainFourFifthsOfTheRise) {
  EXPECT_THAT(Blamed({{1, 100}}, {{1, 101}}), IsEmpty());
  EXPECT_THAT(Blamed({{1, 100}}, {{1, 115}, {2, 85}}), ElementsAre("2 +85"));
  EXPECT_THAT(Blamed({{1, 100}}, {{1, 140}, {2, 60}}), ElementsAre("2 +60", "1 +40"));
  EXPECT_THAT(Blamed({{1, 100}}, {{1, 122}, {2, 24}, {3, 26}, {4, 28}}),
              ElementsAre("4 +28", "3 +26", "2 +24"));
}

TEST(Blame, SparesALineThatIsOnlyLiveWhereThePeakHasMovedTo) {
  EXPECT_THAT(Blamed({{1, 500}, {2, 0, 400}}, {{1, 0, 500}, {2, 400}, {3, 150}}),
              ElementsAre("3 +150"));
}

TEST(Blame, NamesALineWhoseBlocksNowOverlapThePeak) {
  EXPECT_THAT(Blamed({{1, 500}, {2, 0, 400}}, {{1, 500}, {2, 400}}), ElementsAre("2 +400"));
}

TEST(Blame, SparesALineThatOnlyReplacesAnother) {
  EXPECT_THAT(Blamed({{1, 90}, {2, 10}}, {{1, 10}, {2, 90}, {3, 70}}), ElementsAre("3 +70"));
}

TEST(Blame, NamesTheLargestHoldersIfTheBaselineHasNoLines) {
  const Verdict verdict = VerdictFor(kPeak, Holding({{1, 10}, {2, 290}}), Learned({Job()}));
  EXPECT_FALSE(verdict.blames_gains);
  ASSERT_EQ(verdict.blamed.size(), 1);
  EXPECT_EQ(verdict.blamed[0].line.Place(), "train.py:2");
}

}  // namespace
}  // namespace truepeak::gate

// host.ram, from the samples of a process and those of `truepeak run`.

#include <gtest/gtest.h>

#include "absl/strings/str_format.h"
#include "analysis/job/analyze.h"
#include "analysis/ram/ram_account.h"
#include "base/time_budget.h"
#include "tests/unit/support/trace_builder.h"

namespace truepeak {
namespace {

constexpr int64_t kRamMiB = 1 << 20;

// A process that began with `inherited_mib`, and whose samples are planted in MiB.
class Sampled {
 public:
  explicit Sampled(uint32_t pid, int64_t inherited_mib = 0) : trace_(pid, /*start_ns=*/pid) {
    trace_.Described(absl::StrFormat("inherited_bytes: %d forked: %d parent_pid: %d",
                                     inherited_mib * kRamMiB, inherited_mib > 0,
                                     inherited_mib > 0 ? 1 : 0));
  }

  Sampled& Own(uint64_t time_ns, int64_t anonymous_mib) {
    return Add(0, time_ns, anonymous_mib, "");
  }

  Sampled& Walk(uint64_t time_ns, int64_t anonymous_mib, int64_t others_mib,
                int64_t shared_mib = 0) {
    return Add(kWatcherStream, time_ns, anonymous_mib,
               absl::StrFormat("others_share_bytes: %d shared_share_bytes: %d",
                               others_mib * kRamMiB, shared_mib * kRamMiB));
  }

  Sampled& Step(uint64_t time_ns, int64_t anonymous_mib) {
    trace_.OnStream(0).At(time_ns).Begin();
    Own(time_ns + 1, anonymous_mib).trace_.End();
    return *this;
  }

  TraceBuilder Until(uint64_t time_ns) {
    return trace_.Ended(absl::StrFormat("time_ns: %d", time_ns));
  }

 private:
  Sampled& Add(uint32_t stream, uint64_t time_ns, int64_t anonymous_mib, const std::string& more) {
    trace_.OnStream(stream).At(time_ns).Add(
        absl::StrFormat("sample { ticks: %d time_ns: %d anonymous_bytes: %d %s }", time_ns, time_ns,
                        anonymous_mib * kRamMiB, more));
    return *this;
  }

  TraceBuilder trace_;
};

int64_t TotalMib(const std::vector<TraceBuilder>& processes) {
  return AnalyzeJob(processes).JobPeaks().at(kHostRam).bytes / kRamMiB;
}

// The growth of a parent of 400 MiB and its child, which has copied `copied_mib(step)` at each
// step.
Growth GrowthWithAChild(auto copied_mib) {
  Sampled parent(1), child(2, 400);
  for (int step = 0; step < 40; ++step) {
    const uint64_t time_ns = 100 + 100 * step;
    const int64_t others_mib = (400 - copied_mib(step)) / 2;
    parent.Walk(time_ns, 400, others_mib).Step(time_ns + 10, 400);
    child.Walk(time_ns + 1, 400, others_mib);
  }
  return AnalyzeJob({parent.Until(9000), child.Until(9000)})
      .processes.front()
      .GrowthIn("train")
      .own.at(kHostRam);
}

TEST(HostRam, CountsAChildsInheritedPagesOnceBeforeAnyWalk) {
  EXPECT_EQ(TotalMib({Sampled(1).Own(10, 400).Until(99),
                      Sampled(2, 400).Own(20, 400).Own(30, 430).Until(99)}),
            430);
}

TEST(HostRam, KeepsAWalksSharesWhileTheProcessSamplesItself) {
  const ProcessReport process =
      AnalyzeProcess(Sampled(1).Walk(10, 400, 300, 7).Own(20, 450).Own(30, 100).Until(99));
  EXPECT_EQ(process.PeakOf(kHostRam), 157 * kRamMiB);
  EXPECT_EQ(process.last_levels.at(kHostRam), 7 * kRamMiB);
}

TEST(HostRam, HasNoTotalIfALargeProcessWasNotWatched) {
  const Report report =
      AnalyzeJob({Sampled(1).Own(10, 400).Until(99), TraceBuilder(2, 2).Spike(100 * kRamMiB)});
  EXPECT_FALSE(report.JobPeaks().contains(kHostRam));
}

TEST(HostRam, GrowsByWhatTheParentAndItsChildGainTogether) {
  const Growth growth = GrowthWithAChild([](int step) { return 8 * step; });
  EXPECT_EQ(growth.bytes_per_step, 8 * kRamMiB);
  EXPECT_TRUE(growth.includes_workers);
}

TEST(HostRam, DoesNotGrowAsAChildCopiesALittleOfTheInterpreter) {
  EXPECT_EQ(GrowthWithAChild([](int step) { return step / 4 * 2; }).bytes_per_step, 0);
}

TEST(HostRam, NamesTheStepOfTheTotalsPeakThoughTheReportHasLeftThatStepOut) {
  Sampled trainer(1), worker(2);
  for (int step = 0; step < 40; ++step) trainer.Step(100 + 100 * step, 400);
  worker.Own(10, 50).Own(1801, 300).Own(1802, 50);
  RunFiles run;
  run.traces = {trainer.Until(9000).Build(), worker.Until(9000).Build()};
  const Report report = Analyze(run, {}, {.pack_after_steps = 4});
  ASSERT_NE(report.processes.front().omitted_steps, 0U);
  Symbols symbols(run);
  RamReader reader(report, symbols);
  Choice choice;
  choice.series = "job.host.ram";
  const RamAccount account = ChooseRamAccount(choice, reader).value();
  EXPECT_EQ(account.bytes, 700 * kRamMiB);
  ASSERT_NE(account.place.step, nullptr);
  EXPECT_EQ(account.place.step->index, 17U);
}

TEST(TimeBudget, GivesWorkItsShareAndItsSavingsAndNoMore) {
  constexpr uint64_t kMs = 1'000'000;
  TimeBudget budget(/*share=*/0.01, /*most_saved_ns=*/100.0 * kMs);
  uint64_t spent_ms = 0, spent_early_ms = 0;
  for (uint64_t now_ms = 0; now_ms < 100'000; ++now_ms) {
    if (!budget.Allows(now_ms * kMs)) continue;
    budget.Spend(now_ms * kMs, 4 * kMs);
    spent_ms += 4;
    if (now_ms < 1000) spent_early_ms += 4;
  }
  EXPECT_NEAR(spent_ms, 1100, 20);
  EXPECT_GT(spent_early_ms, 50);
}

}  // namespace
}  // namespace truepeak

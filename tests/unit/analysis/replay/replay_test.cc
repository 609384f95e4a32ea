// The rules by which one process's events become figures.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/support/trace_builder.h"

namespace truepeak {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using trace::EXPLICIT;
using trace::OPTIMIZER;
using trace::TRAINER;

constexpr uint64_t kA = 0x1000;
constexpr uint64_t kB = 0x2000;

std::vector<Figures> StepFigures(const ProcessReport& process, Series series = kHostHeap) {
  std::vector<Figures> figures;
  figures.reserve(process.steps.size());
  for (const Step& step : process.steps) figures.push_back(step.Of(series));
  return figures;
}

std::vector<Figures> StepFigures(const TraceBuilder& trace, Series series = kHostHeap) {
  return StepFigures(AnalyzeProcess(trace), series);
}

std::vector<std::string> StepNames(const ProcessReport& process) {
  std::vector<std::string> names;
  names.reserve(process.steps.size());
  for (const Step& step : process.steps) {
    names.push_back(step.phase + ":" + std::to_string(step.index) +
                    (step.partial ? " partial" : ""));
  }
  return names;
}

int64_t OutsidePeak(const ProcessReport& process, Outside interval) {
  return process.outside[interval].value().Of(kHostHeap).peak;
}

TEST(Heap, CountsASpikeFreedBeforeTheStepEnds) {
  TraceBuilder trace;
  trace.Alloc(kA, 100).Begin().Spike(400).End().Begin().Spike(7).Free(kA).End();
  EXPECT_THAT(StepFigures(trace), ElementsAre(Figures{100, 500, 100}, Figures{100, 107, 0}));
}

TEST(Heap, OrdersStreamsByTime) {
  TraceBuilder trace;
  trace.At(10).Begin().At(20).Alloc(kA, 100).At(40).Free(kA).At(60).End();
  trace.OnStream(1).At(30).Alloc(kB, 30).At(35).Free(kB).At(50).Spike(120).At(70).Spike(999);
  EXPECT_THAT(StepFigures(trace), ElementsAre(Figures{0, 130, 0}));
}

TEST(Heap, FollowsAnAddressFromThreadToThread) {
  TraceBuilder trace;
  trace.Begin().OnStream(2).Alloc(kA, 100).OnStream(1).Free(kA).OnStream(0).Alloc(kA, 60).End();
  EXPECT_THAT(StepFigures(trace), ElementsAre(Figures{0, 100, 60}));
}

TEST(Heap, ReallocSwapsSizesInOneMove) {
  TraceBuilder trace;
  trace.Alloc(kA, 100).Begin().ReallocFrom(kA).ReallocTo(kB, 150).End();
  trace.Begin().ReallocFrom(kB).ReallocTo(kB, 20).End();
  EXPECT_THAT(StepFigures(trace), ElementsAre(Figures{100, 150, 150}, Figures{150, 150, 20}));
}

TEST(Heap, AnotherThreadMayTakeTheOldAddressDuringARealloc) {
  TraceBuilder trace;
  trace.Alloc(kA, 100).Begin().ReallocFrom(kA);
  trace.OnStream(1).Alloc(kA, 7).OnStream(0).ReallocTo(kB, 50).End();
  EXPECT_THAT(StepFigures(trace), ElementsAre(Figures{100, 107, 57}));
}

TEST(Heap, IgnoresTheReleaseOfAnInheritedBlock) {
  TraceBuilder trace;
  trace.Begin().Free(kA).ReallocFrom(kB).ReallocTo(kB, 40).End();
  EXPECT_THAT(StepFigures(trace), ElementsAre(Figures{0, 40, 40}));
}

TEST(Mappings, CountOnlyWhileAccessible) {
  TraceBuilder trace;
  trace.Begin().Add("map { address: 1000 size_bytes: 800 backing: PRIVATE_ANONYMOUS }").End();
  trace.Begin().Add("protect { address: 1100 size_bytes: 300 protection: 3 }");
  trace.Add("unmap { address: 1200 size_bytes: 100 }").End();
  EXPECT_THAT(StepFigures(trace, kHostMapped), ElementsAre(Figures{0, 0, 0}, Figures{0, 300, 200}));
}

TEST(Mappings, ReplaceAndMoveInOneStroke) {
  TraceBuilder trace;
  trace.Add("map { address: 1000 size_bytes: 800 protection: 3 backing: PRIVATE_ANONYMOUS }");
  trace.Begin().Add("remap_from { address: 1000 size_bytes: 800 }");
  trace.Add("remap_to { address: 5000 size_bytes: 900 }").End();
  trace.Begin().Add("map { address: 5000 size_bytes: 400 protection: 3 }").End();
  EXPECT_THAT(StepFigures(trace, kHostMapped),
              ElementsAre(Figures{800, 900, 900}, Figures{900, 900, 500}));
}

TEST(Cuda, KeepsDevicesAndKindsOfMemoryApart) {
  TraceBuilder trace;
  trace.Begin().End().Begin();
  trace.Add("cuda_allocate { address: 1 size_bytes: 100 ordinal: 1 context: 7 }");
  trace.Add("cuda_allocate { address: 2 size_bytes: 20 ordinal: 1 context: 8 }");
  trace.Add("cuda_allocate { address: 3 size_bytes: 3 ordinal: 1 memory: MANAGED }");
  trace.Add("cuda_context_end { context: 7 }").End();
  const ProcessReport process = AnalyzeProcess(trace);
  EXPECT_THAT(StepFigures(process, DeviceSeries(1, kUsed)),
              ElementsAre(Figures{0, 0, 0}, Figures{0, 120, 20}));
  EXPECT_EQ(process.PeakOf(DeviceSeries(1, kManaged)), 3);
  EXPECT_FALSE(process.peaks.contains(DeviceSeries(0, kUsed)));
}

TEST(Steps, CountFromZeroWithinEachPhaseAcrossEpochs) {
  TraceBuilder trace;
  trace.Begin("train", TRAINER, "epoch: 0").Begin("validation", TRAINER);
  trace.Begin("train", TRAINER, "epoch: 1").End(TRAINER);
  const ProcessReport process = AnalyzeProcess(trace);
  ASSERT_THAT(StepNames(process), ElementsAre("train:0", "validation:0", "train:1"));
  EXPECT_EQ(process.steps[0].epoch, 0U);
  EXPECT_EQ(process.steps[1].epoch, std::nullopt);
  EXPECT_EQ(process.steps[2].epoch, 1U);
}

TEST(Steps, AHigherSourceTakesOverForGood) {
  TraceBuilder trace;
  trace.Begin("a", OPTIMIZER).Begin("cut short", OPTIMIZER).Spike(50);
  trace.Begin("b", TRAINER).Begin("ignored", OPTIMIZER).End(OPTIMIZER).Spike(20).End(TRAINER);
  trace.Begin("c", EXPLICIT).End(TRAINER).Spike(30).End(EXPLICIT);
  trace.Begin("ignored", TRAINER).End(TRAINER);
  const ProcessReport process = AnalyzeProcess(trace);
  EXPECT_THAT(StepNames(process), ElementsAre("a:0", "b:0", "c:0"));
  EXPECT_THAT(StepFigures(process),
              ElementsAre(Figures{0, 0, 0}, Figures{0, 20, 0}, Figures{0, 30, 0}));
  EXPECT_EQ(OutsidePeak(process, kBetween), 50);
}

TraceBuilder WithProvisionalStep() {
  TraceBuilder trace;
  trace.Begin("train", OPTIMIZER).Begin("train", OPTIMIZER, "provisional: true").Spike(70);
  return trace;
}

TEST(Steps, AProvisionalOneIsShutdownAfterANormalExit) {
  const ProcessReport process = AnalyzeProcess(WithProvisionalStep());
  EXPECT_THAT(StepNames(process), ElementsAre("train:0"));
  EXPECT_EQ(OutsidePeak(process, kShutdown), 70);
}

TEST(Steps, AProvisionalOneIsPartialAfterAFailure) {
  for (const char* end : {"code: 1", "kind: SIGNALED code: 9"}) {
    const ProcessReport process = AnalyzeProcess(WithProvisionalStep().Ended(end));
    ASSERT_THAT(StepNames(process), ElementsAre("train:0", "train:1 partial")) << end;
    EXPECT_EQ(process.steps[1].Of(kHostHeap).peak, 70) << end;
  }
}

TEST(Steps, AnExplicitOneLeftOpenIsPartial) {
  const ProcessReport process = AnalyzeProcess(TraceBuilder().Begin().Alloc(kA, 9));
  EXPECT_THAT(StepNames(process), ElementsAre("train:0 partial"));
  EXPECT_THAT(StepFigures(process), ElementsAre(Figures{0, 9, 9}));
}

TEST(Steps, ARestartGivesTheTimeSoFarToStartup) {
  TraceBuilder trace;
  trace.Begin("train", OPTIMIZER).Spike(90);
  trace.Begin("train", OPTIMIZER, "restart: true").Spike(10).End(OPTIMIZER);
  const ProcessReport process = AnalyzeProcess(trace);
  EXPECT_THAT(StepFigures(process), ElementsAre(Figures{0, 10, 0}));
  EXPECT_EQ(OutsidePeak(process, kStartup), 90);
}

TEST(Steps, EitherMarkerMakesOneAsynchronous) {
  TraceBuilder trace;
  trace.Begin("train", EXPLICIT, "asynchronous: true").End().Begin().End();
  trace.Begin().Add("step_end { source: EXPLICIT asynchronous: true }");
  const auto asynchronous = [](bool value) { return testing::Field(&Step::asynchronous, value); };
  EXPECT_THAT(AnalyzeProcess(trace).steps,
              ElementsAre(asynchronous(true), asynchronous(false), asynchronous(true)));
}

TEST(Steps, CannotTakeAReservedName) {
  EXPECT_THAT(StepNames(AnalyzeProcess(TraceBuilder().Begin("startup").End())),
              ElementsAre("startup-step:0"));
}

TEST(OutsideSteps, NoPeakIsHidden) {
  TraceBuilder trace;
  trace.Spike(100).Begin().End().Spike(300).Begin().End().Spike(200).Begin().End().Spike(50);
  const ProcessReport process = AnalyzeProcess(trace);
  EXPECT_EQ(OutsidePeak(process, kStartup), 100);
  EXPECT_EQ(OutsidePeak(process, kBetween), 300);
  EXPECT_EQ(OutsidePeak(process, kShutdown), 50);
  EXPECT_EQ(process.PeakOf(kHostHeap), 300);
}

TEST(OutsideSteps, WithoutStepsAllIsStartup) {
  const ProcessReport process = AnalyzeProcess(TraceBuilder().Spike(100).End());
  EXPECT_THAT(process.steps, IsEmpty());
  EXPECT_EQ(OutsidePeak(process, kStartup), 100);
  EXPECT_FALSE(process.outside[kBetween] || process.outside[kShutdown]);
}

TEST(Clock, TurnsTicksIntoNanosecondsAtTheSampledRate) {
  TraceBuilder trace;
  trace.At(3001).Add("sample { ticks: 3001 time_ns: 1001 }").At(6001).Begin().At(9001).End();
  const Step step = AnalyzeProcess(trace).steps.at(0);
  EXPECT_NEAR(step.start_ns, 2001, 1);
  EXPECT_NEAR(step.end_ns, 3001, 1);
}

}  // namespace
}  // namespace truepeak

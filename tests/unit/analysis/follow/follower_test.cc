#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <fstream>
#include <random>
#include <sstream>

#include "absl/strings/str_format.h"
#include "analysis/follow/job_follower.h"
#include "analysis/job/session.h"
#include "tests/unit/support/running_trace.h"
#include "tests/unit/support/trace_builder.h"
#include "tools/writers/formats.h"

namespace truepeak::follower_test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr uint64_t kMs = 1'000'000;
constexpr int64_t kMiB = 1 << 20;
constexpr uint64_t kWindowMs = 10'000;
constexpr uint64_t kSlab = uint64_t{1} << 40;
constexpr Series kCudaUsed = DeviceSeries(0, kUsed);
// No process of this machine has such a pid.
constexpr uint32_t kPid = 5'000'000;

std::string DriverBlock(uint64_t address, int64_t size_bytes) {
  return absl::StrFormat("cuda_allocate { address: %d size_bytes: %d }", address, size_bytes);
}

std::string Tensor(uint64_t address, int64_t size_bytes) {
  return absl::StrFormat("pool_allocate { pool: 1 place: ON_DEVICE address: %d size_bytes: %d }",
                         address, size_bytes);
}

class Follower : public testing::Test {
 protected:
  ~Follower() override { std::filesystem::remove_all(folder_); }

  // Lets time pass, with an update at each poll.
  const JobSnapshot& Wait(uint64_t ms) {
    for (uint64_t left_ms = ms; left_ms > 0;) {
      const uint64_t poll_ms = std::min<uint64_t>(left_ms, JobFollower::kPollMs);
      left_ms -= poll_ms;
      now_ns_ += poll_ms * kMs;
      while (!follower_.Update()) {
      }
      job_ = follower_.Snapshot();
    }
    return job_;
  }

  // Of the first process.
  Reading ReadingOf(Series series) const {
    for (const Reading& reading : job_.Processes().at(0).Readings()) {
      if (reading.series == series && reading.scope.empty()) return reading;
    }
    return {};
  }

  // Without the one that every planted device gets.
  std::vector<std::string> Codes() const {
    std::vector<std::string> codes;
    codes.reserve(job_.report.warnings.size());
    for (const Warning& warning : job_.report.warnings) codes.push_back(warning.code);
    std::erase(codes, "nvml_unavailable");
    return codes;
  }

  static std::filesystem::path NewFolder() {
    std::string name = testing::TempDir() + "follower-XXXXXX";
    return mkdtemp(name.data());
  }

  const std::filesystem::path folder_ = NewFolder();
  uint64_t now_ns_ = 100'000 * kMs;
  JobFollower follower_{folder_,
                        {.window_ns = kWindowMs * kMs, .now_ns = [this] { return now_ns_; }}};
  JobSnapshot job_;
};

TEST_F(Follower, CountsEachEventOnceThoughItIsSeenInTheBufferAndThenInAChunk) {
  RunningTrace process(folder_, kPid, now_ns_);
  process.Alloc(16, 1000).Free(16).Alloc(32, 10);
  Wait(1000);
  process.At(now_ns_).Add("step_begin { phase: 'train' source: EXPLICIT }").Alloc(48, 5);
  Wait(1000);
  process.At(now_ns_).Add("step_end { source: EXPLICIT }").Flush();
  process.Alloc(64, 100);
  Wait(1000);

  EXPECT_EQ(ReadingOf(kHostHeap).current, 115);
  EXPECT_EQ(ReadingOf(kHostHeap).peak, 1000);
  ASSERT_EQ(job_.report.processes[0].steps.size(), 1);
  EXPECT_EQ(job_.report.processes[0].steps[0].Of(kHostHeap).peak, 15);
}

TEST_F(Follower, StaysHalfASecondBehind) {
  RunningTrace process(folder_, kPid, now_ns_);
  Wait(1000);
  process.At(now_ns_).Alloc(16, 1000);

  Wait(400);
  EXPECT_EQ(ReadingOf(kHostHeap).current, 0);
  EXPECT_EQ(job_.statuses[0].as_of_ns, now_ns_ - 500 * kMs);
  Wait(200);
  EXPECT_EQ(ReadingOf(kHostHeap).current, 1000);
}

TEST_F(Follower, NeverShowsASlabAsUsedIfItsFirstTensorComesSoon) {
  RunningTrace process(folder_, kPid, now_ns_);
  process.At(now_ns_ + 10 * kMs).Add(DriverBlock(kSlab, 1000 * kMiB));
  Wait(200);
  process.At(now_ns_).Add(Tensor(kSlab, kMiB));

  for (int poll = 0; poll < 20; ++poll) {
    Wait(50);
    EXPECT_LE(ReadingOf(kCudaUsed).peak.value_or(0), kMiB);
    EXPECT_THAT(Codes(), IsEmpty());
  }
  EXPECT_EQ(ReadingOf(kCudaUsed).peak, kMiB);
}

TEST_F(Follower, KnowsEverySlabOfATraceThatWasThereBefore) {
  RunningTrace process(folder_, kPid, now_ns_ - 30'000 * kMs);
  process.Add(DriverBlock(kSlab, 1000 * kMiB)).At(now_ns_ - 5000 * kMs).Add(Tensor(kSlab, kMiB));

  Wait(1);

  EXPECT_EQ(ReadingOf(kCudaUsed).peak, kMiB);
  EXPECT_EQ(ReadingOf(kCudaUsed).accuracy, Accuracy::kExact);
}

TEST_F(Follower, RevisesThePeaksWhenABlockTurnsOutToBeASlabMuchLater) {
  RunningTrace process(folder_, kPid, now_ns_);
  process.Add(DriverBlock(kSlab, 1000 * kMiB));
  Wait(2000);
  EXPECT_EQ(ReadingOf(kCudaUsed).peak, 1000 * kMiB);

  process.At(now_ns_).Add(Tensor(kSlab, kMiB));
  Wait(1000);

  const Reading used = ReadingOf(kCudaUsed);
  EXPECT_EQ(std::tie(used.peak, used.recent_peak, used.accuracy),
            std::tuple(kMiB, kMiB, Accuracy::kExact));
  EXPECT_EQ(job_.Processes()[0].PoolFree(0).value_or(SeriesPeak()).bytes, 999 * kMiB);
}

TEST_F(Follower, PutsAFreeThatIsWrittenLongAfterItsStampInItsPlace) {
  RunningTrace process(folder_, kPid, now_ns_);
  const uint64_t freed_ns = now_ns_ + kMs;
  process.Add(DriverBlock(kSlab, 300 * kMiB));
  process.At(freed_ns + kMs).Add(DriverBlock(2 * kSlab, 200 * kMiB));
  Wait(2000);
  EXPECT_EQ(ReadingOf(kCudaUsed).peak, 500 * kMiB);

  process.At(freed_ns, 1).Add(absl::StrFormat("cuda_free { address: %d }", kSlab));
  Wait(400);

  EXPECT_EQ(ReadingOf(kCudaUsed).peak, 300 * kMiB);
  EXPECT_EQ(ReadingOf(kCudaUsed).current, 200 * kMiB);
  EXPECT_THAT(Codes(), IsEmpty());
}

TEST_F(Follower, WaitsForAChunkThatIsHalfWritten) {
  RunningTrace process(folder_, kPid, now_ns_);
  process.Alloc(16, 1000).Flush();
  // The recorder empties its buffer only after the write, so a twin makes the chunk.
  const std::filesystem::path elsewhere = folder_ / "twin";
  std::filesystem::create_directory(elsewhere);
  RunningTrace twin(elsewhere, kPid, now_ns_);
  twin.Alloc(16, 1000).Flush();
  const std::string chunk = twin.Alloc(32, 500).TakeChunk();

  for (const auto& [start, end] :
       {std::pair<size_t, size_t>(0, 2), {2, 30}, {30, chunk.size() - 1}}) {
    process.Write(chunk.substr(start, end - start));
    Wait(600);
    EXPECT_EQ(ReadingOf(kHostHeap).current, 1000);
    EXPECT_THAT(Codes(), IsEmpty());
  }
  process.Write(chunk.substr(chunk.size() - 1));
  Wait(200);
  EXPECT_EQ(ReadingOf(kHostHeap).current, 1500);
}

TEST_F(Follower, ReadsOnPastADamagedChunkAndSaysThatEventsAreLost) {
  RunningTrace process(folder_, kPid, now_ns_);
  process.Alloc(16, 1000).Flush();
  std::string damaged = process.Alloc(32, 500).TakeChunk();
  damaged.back() ^= 1;
  process.Write(damaged);
  process.Alloc(48, 30).Flush();

  Wait(1000);

  EXPECT_EQ(ReadingOf(kHostHeap).current, 1030);
  EXPECT_EQ(ReadingOf(kHostHeap).accuracy, Accuracy::kApproximate);
  EXPECT_THAT(Codes(), ElementsAre("corrupt_trace"));
}

TEST_F(Follower, KeepsASpikeRecentForTheWholeWindowAndThenNoLonger) {
  RunningTrace process(folder_, kPid, now_ns_);
  process.Alloc(16, 7).Alloc(32, 1000).Free(32);
  Wait(600);

  Wait(kWindowMs);
  EXPECT_EQ(ReadingOf(kHostHeap).recent_peak, 1007);
  Wait(400);
  EXPECT_EQ(ReadingOf(kHostHeap).recent_peak, 7);
  EXPECT_EQ(ReadingOf(kHostHeap).peak, 1007);
}

TEST_F(Follower, CountsASpikeFromBeforeItStartedAsRecentOnlyIfItWas) {
  RunningTrace process(folder_, kPid, now_ns_ - 3 * kWindowMs * kMs);
  process.Alloc(16, 1000).Free(16).At(now_ns_ - kWindowMs / 2 * kMs).Alloc(16, 300).Free(16);

  Wait(200);

  EXPECT_EQ(ReadingOf(kHostHeap).recent_peak, 300);
}

TEST_F(Follower, HandsANameAndItsRecentPeaksOnToTheNextProcessOfThatProgram) {
  RunningTrace first(folder_, kPid, now_ns_, "argv: 'convert'");
  RunningTrace beside_it(folder_, kPid + 1, now_ns_ + 1, "argv: 'convert'");
  first.Alloc(16, 1000).End();
  Wait(200);
  RunningTrace later(folder_, kPid + 2, now_ns_, "argv: 'convert'");
  Wait(1000);

  ASSERT_EQ(job_.statuses.size(), 3);
  EXPECT_FALSE(job_.statuses[0].has_its_name);
  EXPECT_EQ(job_.statuses[1].name, "convert#2");
  EXPECT_EQ(job_.statuses[2].name, "convert");
  EXPECT_EQ(job_.statuses[2].recent_peaks.at({kHostHeap, ""}).bytes, 1000);
  EXPECT_EQ(job_.report.processes[2].PeakOf(kHostHeap), 0);
}

TEST_F(Follower, ForgetsSmallProcessesThatEndedLongAgoButNotALargeOneOrAWarning) {
  RunningTrace(folder_, kPid, now_ns_, "argv: 'train'").Alloc(16, 900 * kMiB).End();
  for (uint32_t i = 1; i < 400; ++i) {
    RunningTrace small(folder_, kPid + i, now_ns_ + i, absl::StrFormat("argv: 'test-%d'", i));
    small.Add("notice { code: 'bad_option' message: 'all have it' }");
    if (i == 1) small.Add("launch { pid: 7 path: '/bin/go' visibility: STATIC_BINARY }");
    small.End();
  }
  now_ns_ += 2 * kWindowMs * kMs;

  Wait(200);

  EXPECT_EQ(job_.process_count, 400);
  EXPECT_EQ(job_.statuses.size(), 32 + 256);
  EXPECT_EQ(job_.forgotten_count, 400 - 32 - 256);
  EXPECT_THAT(Codes(), testing::Contains("static_binary"));
  EXPECT_EQ(std::ranges::count(job_.statuses, true, &ProcessStatus::has_its_name), 32);
  EXPECT_EQ(job_.statuses[0].name, "train");
  EXPECT_TRUE(job_.statuses[0].has_its_name);
}

TEST_F(Follower, KeepsOnlyTheLatestStepsButCountsAllAndRemembersAnAsynchronousOne) {
  RunningTrace process(folder_, kPid, now_ns_);
  process.Add("step_begin { phase: 'train' source: OPTIMIZER asynchronous: true }");
  for (int i = 0; i < 1000; ++i) process.Add("step_begin { phase: 'train' source: OPTIMIZER }");

  Wait(1000);

  EXPECT_EQ(job_.report.processes[0].step_count(), 1001);
  EXPECT_LT(job_.report.processes[0].steps.size(), 130);
  EXPECT_EQ(job_.Processes()[0].EndedSteps().back().index, 999);
  EXPECT_THAT(Codes(), ElementsAre("asynchronous_steps"));
}

TEST_F(Follower, WarnsOfAMissingTraceOnlyOnceItIsOverdue) {
  RunningTrace parent(folder_, kPid, now_ns_);
  parent.Add(absl::StrFormat("child_ended { pid: %d }", kPid + 1));

  Wait(1000);
  EXPECT_THAT(Codes(), IsEmpty());
  Wait(2000);
  EXPECT_THAT(Codes(), ElementsAre("missing_trace"));
}

TEST_F(Follower, SaysNothingOfWhatMayYetComeWhileTheJobRuns) {
  RunningTrace parent(folder_, kPid, now_ns_, "environment: ['RANK=0', 'WORLD_SIZE=2']");
  parent.Add("step_begin { phase: 'train' source: EXPLICIT }");
  parent.Add(absl::StrFormat("launch { pid: %d path: '/bin/sh' }", kPid + 1));
  parent.Add(absl::StrFormat("child_ended { pid: %d code: 127 }", kPid + 1));
  Wait(1000);
  EXPECT_THAT(Codes(), IsEmpty());

  RunningTrace(folder_, kPid + 1, now_ns_).End(trace::EXITED, 127);
  Wait(10'000);
  EXPECT_THAT(Codes(), IsEmpty());

  parent.At(now_ns_).End();
  Wait(2000);
  EXPECT_THAT(Codes(), ElementsAre("missing_rank"));
}

TEST_F(Follower, RemembersOneOfManyRunsOfAProgramThatCannotBeRecorded) {
  const TraceFile file;
  Launches launches(file);
  for (uint32_t pid = 1; pid <= 100; ++pid) {
    launches.started[pid].set_path(pid % 2 == 0 ? "/bin/go" : "/bin/zig");
    launches.started[pid].set_visibility(trace::STATIC_BINARY);
    if (pid < 100) launches.ended[pid].set_pid(pid);
  }

  launches.ForgetReapedChildren({});

  EXPECT_THAT(launches.started, ElementsAre(testing::Key(1), testing::Key(2), testing::Key(100)));
}

TEST_F(Follower, LearnsHowAZombieDiedWhenItsParentReapsItMuchLater) {
  RunningTrace parent(folder_, kPid, now_ns_);
  // This test's own pid stands for one that is still in use.
  RunningTrace child(folder_, getpid(), now_ns_ + 1, absl::StrFormat("parent_pid: %d", kPid));
  child.Kill();
  Wait(10'000);
  EXPECT_EQ(job_.report.processes[1].end.kind, ProcessEnd::kUnknown);

  child.End(trace::SIGNALED, SIGKILL);
  Wait(200);

  EXPECT_EQ(job_.report.processes[1].end.code, SIGKILL);
}

TEST_F(Follower, ReadsTheTailOfASummaryTraceWhollyThoughItsLastEventsCameDuringThePoll) {
  TraceFile file = TraceBuilder().OnStream(kSummaryStream).At(500).Add("summary_begin {}").Build();
  file.running_at_ns = 499;
  EventReader reader(file, EventReader::kStopAtTail);
  while (reader.Next() != nullptr) {
  }
  ASSERT_TRUE(reader.has_reached_summary());

  EventReader through_the_tail(reader);

  const Event* event = through_the_tail.Next();
  EXPECT_TRUE(event != nullptr && event->detail->has_summary_begin());
}

TEST_F(Follower, NamesAFileThatIsNoTraceOnceItsFirstFrameIsOverdue) {
  std::ofstream(folder_ / "node1-1-0.trace") << "something else";

  Wait(1000);
  EXPECT_THAT(Codes(), IsEmpty());
  EXPECT_FALSE(follower_.is_over());
  Wait(2000);
  EXPECT_THAT(Codes(), ElementsAre("corrupt_trace"));
  EXPECT_TRUE(follower_.is_over());
}

TEST_F(Follower, SaysSoWhenATraceIsRemovedUnderIt) {
  RunningTrace process(folder_, kPid, now_ns_);
  process.Alloc(16, 1000);
  Wait(1000);

  std::filesystem::remove(process.path());
  Wait(3000);

  EXPECT_THAT(Codes(), testing::Contains("missing_trace"));
  EXPECT_EQ(ReadingOf(kHostHeap).peak, 1000);
  EXPECT_TRUE(follower_.is_over());
}

// Trainers with threads, a pool, scopes and a leak, beside workers and shells. Some events are
// written seconds after their stamps, and the processes end in every way.
class RandomJob : public Follower, public testing::WithParamInterface<int> {
 protected:
  struct Process {
    RunningTrace trace;
    bool trains;
    int64_t largest_bytes;
    bool is_over = false;
    uint64_t next_address = 16;
  };

  uint64_t Below(uint64_t limit) { return random_() % limit; }

  void Start(const std::string& fields, bool trains, int64_t largest_bytes) {
    const auto pid = static_cast<uint32_t>(kPid + processes_.size());
    processes_.push_back(std::unique_ptr<Process>(
        new Process{{folder_, pid, now_ns_ + pid - kPid, fields}, trains, largest_bytes}));
    if (!trains) return;
    processes_.back()
        ->trace.Add("scope { id: 1 name: 'model' }")
        .Add(DriverBlock(kSlab, 999 * kMiB));
  }

  void Act(Process& process) {
    // Stream 2 holds each event back for as long as a driver call may block.
    const uint32_t stream = Below(20) == 0 ? 2 : Below(2);
    RunningTrace& trace = process.trace;
    trace.At(now_ns_ + 1000 - (stream == 2 ? 1500 * kMs : 0), stream);
    const uint32_t stack = Below(2) == 0 ? RootOf(process.trains ? 1 : kNoScope) : 1 + Below(3);
    const auto size_bytes = static_cast<int64_t>(1 + Below(process.largest_bytes));
    const uint64_t place = Below(8);
    switch (Below(process.trains ? 8 : 3)) {
      case 0:
        trace.Alloc(16 * place + 8, size_bytes, stack);
        break;
      case 1:
        trace.Free(16 * place + 8);
        break;
      case 2:
        trace.Flush();
        break;
      case 3:
        trace.Add(Tensor(kSlab + 100 * kMiB * place, size_bytes), stack);
        break;
      case 4:
        trace.Add(absl::StrFormat("pool_free { pool: 1 address: %d }", kSlab + 100 * kMiB * place));
        break;
      case 5:
        if (place == 0) trace.Add("cuda_failure { size_bytes: 99999999999 }");
        if (place == 1) trace.Add("launch { pid: 7 path: '/bin/go' visibility: STATIC_BINARY }");
        break;
      default:
        trace.Alloc(process.next_address += 1024, kMiB, 4);
        trace.Add(absl::StrFormat(
            "step_begin { phase: 'train' source: OPTIMIZER asynchronous: %d }", Below(100) == 0));
    }
  }

  void End(Process& process) {
    process.is_over = true;
    const uint64_t how = Below(4);
    if (how == 0) return process.trace.Kill();
    process.trace.At(now_ns_ + 2000)
        .End(how == 1 ? trace::SIGNALED : trace::EXITED, how == 1 ? SIGKILL : how - 2);
  }

  static std::string JsonOf(Report report) {
    // The follower adds up no totals.
    report.hosts.clear();
    std::ostringstream json;
    WriteJson(report, /*with_steps=*/true, json);
    return json.str();
  }

  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
  std::vector<std::unique_ptr<Process>> processes_;
};

TEST_P(RandomJob, EndsWithTheReportThatItsTracesGiveAfterwards) {
  const uint64_t rank_count = 1 + Below(3);
  for (uint64_t rank = 0; rank < rank_count; ++rank) {
    Start(absl::StrFormat("argv: 'train' environment: ['RANK=%d', 'WORLD_SIZE=%d']", rank,
                          rank_count + GetParam() % 2),
          /*trains=*/true, 50 * kMiB);
  }
  Wait(2000);
  for (int turn = 0; turn < 120; ++turn) {
    if (Below(15) == 0) {
      const bool is_a_shell = Below(2) == 0;
      Start(absl::StrFormat("argv: '%s' parent_pid: %d environment: 'RANK=0'",
                            is_a_shell ? "sh" : "worker", kPid),
            /*trains=*/false, is_a_shell ? 1000 : 50 * kMiB);
    }
    for (const std::unique_ptr<Process>& process : processes_) {
      if (process->is_over) continue;
      Below(process->trains ? 300 : 20) == 0 ? End(*process) : Act(*process);
    }
    Below(3) == 0 ? static_cast<void>(Wait(1 + Below(300))) : static_cast<void>(now_ns_ += kMs);
  }
  for (const std::unique_ptr<Process>& process : processes_) {
    if (!process->is_over) End(*process);
  }
  for (int poll = 0; poll < 20 && !follower_.is_over(); ++poll) Wait(200);

  ASSERT_TRUE(follower_.is_over());
  const auto afterwards = Session::Open({&folder_, 1}).value();
  EXPECT_EQ(JsonOf(job_.report), JsonOf(afterwards->report()));
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomJob, testing::Range(0, 30));

}  // namespace
}  // namespace truepeak::follower_test

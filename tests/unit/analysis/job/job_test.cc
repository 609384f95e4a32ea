// The rules that span processes: totals and roles.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_format.h"
#include "tests/unit/support/trace_builder.h"

namespace truepeak {
namespace {

using ::testing::ElementsAre;

constexpr uint64_t kBlock = 0x1000;
constexpr uint64_t kLarge = 100 << 20;

int64_t Total(const std::vector<TraceBuilder>& processes, Series series = kHostHeap) {
  return AnalyzeJob(processes).JobPeaks().at(series).bytes;
}

TraceBuilder Holding(uint32_t pid, uint64_t size_bytes, uint64_t from_ns, uint64_t until_ns) {
  return TraceBuilder(pid).At(from_ns).Alloc(kBlock, size_bytes).At(until_ns).Free(kBlock);
}

TraceBuilder Viewing(uint32_t pid, int inode, int offset, int size_bytes) {
  return TraceBuilder(pid)
      .Ended("time_ns: 99")
      .Add(absl::StrFormat("map { address: %d size_bytes: %d protection: 3 backing: SHARED_FILE "
                           "inode: %d offset: %d }",
                           pid * kBlock, size_bytes, inode, offset));
}

TEST(JobTotal, IsThePeakOfTheSum) {
  EXPECT_EQ(Total({Holding(1, 100, 10, 20), Holding(2, 70, 30, 50), Holding(3, 60, 40, 60)}), 130);
}

TEST(JobTotal, HoldsAProcessesMemoryUntilItEnds) {
  const TraceBuilder leaky = TraceBuilder(1).Alloc(kBlock, 100).Ended("time_ns: 50");
  EXPECT_EQ(Total({leaky, Holding(2, 70, 40, 45)}), 170);
  EXPECT_EQ(Total({leaky, Holding(2, 70, 60, 65)}), 100);
}

TEST(JobTotal, DropsAProgramsMemoryAtItsExec) {
  const TraceBuilder before =
      TraceBuilder(1).Alloc(kBlock, 100).Add("launch { pid: 1 }").Ended("time_ns: 99");
  EXPECT_EQ(Total({before, TraceBuilder(1, 50).Described("sequence: 1").Spike(70)}), 100);
}

TEST(JobTotal, CountsASharedObjectOnce) {
  const Report report = AnalyzeJob({Viewing(1, 7, 0, 100), Viewing(2, 7, 0, 100)});
  EXPECT_EQ(report.JobPeaks().at(kHostShared).bytes, 100);
  for (const ProcessReport& process : report.processes) EXPECT_EQ(process.PeakOf(kHostShared), 100);
}

TEST(JobTotal, CountsTheUnionOfViewsOfEachObject) {
  EXPECT_EQ(Total({Viewing(1, 7, 0, 100), Viewing(2, 7, 60, 100)}, kHostShared), 160);
  EXPECT_EQ(Total({Viewing(1, 7, 0, 100), Viewing(2, 8, 60, 100)}, kHostShared), 200);
}

TEST(JobTotal, KeepsAnObjectUntilItsLastViewIsGone) {
  const TraceBuilder brief = Viewing(1, 7, 0, 100).Ended("time_ns: 10");
  const TraceBuilder late = TraceBuilder(3, 50).Add(
      "map { address: 4096 size_bytes: 30 protection: 3 backing: SHARED_ANONYMOUS }");
  EXPECT_EQ(Total({brief, Viewing(2, 7, 0, 100), late}, kHostShared), 130);
  EXPECT_EQ(Total({brief, late}, kHostShared), 100);
}

TEST(JobTotal, KeepsHostsAndBootsApart) {
  for (const char* elsewhere : {"host: 'node2'", "boot_id: 'later'"}) {
    const Report report = AnalyzeJob({Holding(1, 100, 10, 20).Described("boot_id: 'first'"),
                                      Holding(2, 70, 10, 20).Described(elsewhere)});
    EXPECT_EQ(report.hosts.size(), 2U) << elsewhere;
    EXPECT_EQ(report.JobPeaks().at(kHostHeap).bytes, 100) << elsewhere;
  }
}

TEST(JobTotal, LeavesOutResidentMemory) {
  EXPECT_FALSE(AnalyzeJob({TraceBuilder()}).JobPeaks().contains(kHostResident));
}

TraceBuilder Child(uint32_t pid, uint32_t parent_pid, uint64_t size_bytes) {
  return TraceBuilder(pid, /*start_ns=*/pid)
      .Described(absl::StrFormat("parent_pid: %d", parent_pid))
      .Spike(size_bytes);
}

std::vector<ProcessRole> Roles(const Report& report) {
  std::vector<ProcessRole> roles;
  roles.reserve(report.processes.size());
  for (const ProcessReport& process : report.processes) roles.push_back(process.role);
  return roles;
}

TEST(Roles, AWorkerBehindAHelperBelongsToTheProcessWithSteps) {
  const Report report = AnalyzeJob(
      {Child(1, 0, kLarge), Child(2, 1, 1).Begin().End(), Child(3, 2, 1), Child(4, 3, kLarge)});
  EXPECT_THAT(Roles(report), ElementsAre(ProcessRole::kLauncher, ProcessRole::kMain,
                                         ProcessRole::kHelper, ProcessRole::kWorker));
  EXPECT_EQ(report.processes[3].works_for, "node1-2-0");
}

TEST(Roles, AProgramDoesNotWorkForTheOneThatItReplaced) {
  const Report report = AnalyzeJob({Child(1, 0, kLarge).Add("launch { pid: 1 }"),
                                    TraceBuilder(1, 50).Described("sequence: 1").Spike(kLarge)});
  EXPECT_THAT(Roles(report), ElementsAre(ProcessRole::kMain, ProcessRole::kMain));
  EXPECT_EQ(report.processes[0].end.kind, ProcessEnd::kExec);
}

TEST(Roles, AProcessWithADeviceOrAHiddenHeapIsNoHelper) {
  const Report report =
      AnalyzeJob({Child(1, 0, kLarge), Child(2, 1, 1).Add("cuda_device { uuid: 'GPU-1' }"),
                  Child(3, 1, 1).Add("notice { code: 'heap_hidden' }"), Child(4, 1, 1)});
  EXPECT_THAT(Roles(report), ElementsAre(ProcessRole::kMain, ProcessRole::kWorker,
                                         ProcessRole::kWorker, ProcessRole::kHelper));
}

}  // namespace
}  // namespace truepeak

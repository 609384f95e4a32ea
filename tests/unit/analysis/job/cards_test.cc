// Several processes on one card: its totals, and who has no business there.

#include "analysis/job/cards.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_format.h"
#include "analysis/model/narrow.h"
#include "tests/unit/support/device_support.h"

namespace truepeak::device_test {
namespace {

std::string OnOrdinal(size_t ordinal) { return absl::StrFormat("ordinal: %d", ordinal); }

// A process that sees these cards, in this order.
TraceBuilder Seeing(uint32_t pid, const std::vector<std::string>& uuids) {
  TraceBuilder trace(pid);
  for (size_t i = 0; i < uuids.size(); ++i) {
    trace.Add(absl::StrFormat("cuda_device { ordinal: %d uuid: '%s' }", i, uuids[i]));
  }
  return trace;
}

TraceBuilder Borrowing(TraceBuilder trace, size_t ordinal, uint64_t size_bytes, uint64_t from_ns,
                       uint64_t until_ns) {
  trace.At(from_ns).Add(DriverAlloc(kA, size_bytes, OnOrdinal(ordinal)));
  return trace.At(until_ns).Add(DriverFree(kA));
}

std::map<std::string, int64_t> UsedByCard(const Report& report) {
  std::map<std::string, int64_t> used;
  for (const CardReport& card : report.hosts.front().cards) {
    used[card.uuid] = card.peaks.at(kUsed).bytes;
  }
  return used;
}

TEST(CardTotal, IsThePeakOfTheSumOnOneUuidWhateverItsOrdinals) {
  const Report report = AnalyzeJob({Borrowing(Seeing(1, {"a", "b"}), 0, 100, 10, 20),
                                    Borrowing(Seeing(2, {"b", "a"}), 1, 70, 30, 50),
                                    Borrowing(Seeing(3, {"a"}), 0, 60, 40, 60),
                                    Borrowing(Seeing(4, {"b"}), 0, 90, 10, 60)});
  EXPECT_EQ(UsedByCard(report), (std::map<std::string, int64_t>{{"a", 130}, {"b", 90}}));
  EXPECT_EQ(report.CardPeaks().at(kUsed).bytes, 130);
  EXPECT_EQ(report.CardPeaks().at(kUsed).accuracy, Accuracy::kExact);
}

TEST(CardTotal, EqualsANaiveSumOfRandomProcesses) {
  const std::vector<std::string> orders[] = {{"a", "b"}, {"b", "a"}, {"a", "b"}};
  std::vector<TraceBuilder> traces;
  for (const auto& order : orders) traces.push_back(Seeing(traces.size() + 1, order));
  std::mt19937 random(7);
  std::map<std::pair<size_t, size_t>, int64_t> blocks;
  std::map<std::string, int64_t> levels, peaks;
  for (uint64_t time_ns = 10; time_ns < 3000; ++time_ns) {
    const size_t process = random() % 3, ordinal = random() % 2;
    const std::string& uuid = orders[process][ordinal];
    int64_t& block = blocks[{process, ordinal}];
    levels[uuid] -= block;
    block = block == 0 ? static_cast<int64_t>(1 + random() % 1000) : 0;
    peaks[uuid] = std::max(peaks[uuid], levels[uuid] += block);
    const uint64_t address = ordinal == 0 ? kA : kB;
    traces[process].At(time_ns).Add(block == 0 ? DriverFree(address)
                                               : DriverAlloc(address, block, OnOrdinal(ordinal)));
  }
  for (TraceBuilder& trace : traces) trace.Ended("time_ns: 3000");
  EXPECT_EQ(UsedByCard(AnalyzeJob(traces)), peaks);
}

TEST(CardTotal, HasWhatWasTakenBeforeTheCardWasNamed) {
  const TraceBuilder early =
      TraceBuilder(1).Add(DriverAlloc(kA, 100)).Add("cuda_device { uuid: 'a' }");
  EXPECT_EQ(UsedByCard(AnalyzeJob({early})).at("a"), 100);
}

TEST(CardTotal, IsApproximateIfSomeMemoryIsOnAnUnknownCard) {
  const Report report = AnalyzeJob(
      {Borrowing(Seeing(1, {"a"}), 0, 100, 10, 20), Borrowing(TraceBuilder(2), 0, 70, 10, 20)});
  EXPECT_EQ(report.CardPeaks().at(kUsed).accuracy, Accuracy::kApproximate);
}

TEST(CardTotal, HasNvidiaSmisFigureOnlyIfEveryProcessHas) {
  const auto sampled = [](uint32_t pid) {
    return Borrowing(Seeing(pid, {"a"}).Add("device_sample { process_bytes: 5 }"), 0, 100, 10, 20);
  };
  EXPECT_EQ(AnalyzeJob({sampled(1), sampled(2)}).CardPeaks().at(kProcess).bytes, 210);
  const TraceBuilder unsampled = Borrowing(Seeing(2, {"a"}), 0, 100, 10, 20);
  EXPECT_FALSE(AnalyzeJob({sampled(1), unsampled}).CardPeaks().contains(kProcess));
}

TEST(CardTotal, IsNarrowedBySeries) {
  Report report = AnalyzeJob({Borrowing(Seeing(1, {"a"}), 0, 100, 10, 20)});
  ASSERT_TRUE(Narrow({{}, {}, {"cuda.driver"}}, report).ok());
  EXPECT_THAT(report.CardPeaks(), testing::ElementsAre(testing::Key(kDriver)));
}

// It keeps `kept_bytes` on each card, and its one step works on card `own`.
TraceBuilder TrainingRank(uint32_t rank, size_t own, const std::vector<uint64_t>& kept_bytes) {
  TraceBuilder trace = TraceBuilder(rank + 1);
  trace.Described(absl::StrFormat("environment: 'RANK=%d'", rank));
  for (size_t i = 0; i < kept_bytes.size(); ++i) {
    if (kept_bytes[i] == 0) continue;
    trace.Add(absl::StrFormat("cuda_device { ordinal: %d uuid: 'GPU-%d' }", i, i));
    trace.Add(DriverAlloc(kC + i * kA, kept_bytes[i], OnOrdinal(i)));
  }
  return Borrowing(trace.Begin(), own, 10, 100, 200).End();
}

std::vector<std::string> Misplaced(const std::vector<TraceBuilder>& ranks) {
  const Report report = AnalyzeJob(ranks);
  std::vector<std::string> cases;
  for (const auto& [taker, owner] : FindMisplacedMemory(report)) {
    cases.push_back(absl::StrFormat("%d has %d on %d's", taker.process->rank.value(),
                                    taker.PeakOf(kUsed), owner.process->rank.value()));
  }
  return cases;
}

TEST(MisplacedMemory, IsWhatARankHasOnTheCardThatAnotherTrainsOn) {
  EXPECT_THAT(Misplaced({TrainingRank(0, 0, {50}), TrainingRank(1, 1, {20, 50}),
                         TrainingRank(2, 2, {900, 0, 50})}),
              testing::ElementsAre("2 has 900 on 0's", "1 has 20 on 0's"));
}

TEST(MisplacedMemory, MayBeOnlyAContext) {
  const TraceBuilder visitor = TrainingRank(1, 1, {0, 50}).Add("cuda_device { uuid: 'GPU-0' }");
  EXPECT_THAT(Misplaced({TrainingRank(0, 0, {50}), visitor}),
              testing::ElementsAre("1 has 0 on 0's"));
}

TEST(MisplacedMemory, IsNotACardThatRanksShareNorARanksSecondCard) {
  EXPECT_THAT(Misplaced({TrainingRank(0, 0, {50}), TrainingRank(1, 0, {50})}), testing::IsEmpty());
  EXPECT_THAT(Misplaced({TrainingRank(0, 0, {50, 50}), TrainingRank(1, 2, {0, 0, 50})}),
              testing::IsEmpty());
}

}  // namespace
}  // namespace truepeak::device_test

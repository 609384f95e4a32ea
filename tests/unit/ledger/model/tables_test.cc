#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <map>

#include "absl/strings/str_split.h"
#include "ledger/model/warning.h"

namespace truepeak {
namespace {

// The numbers are those of docs/trace-format.md, which stored summary traces rely on.
TEST(SeriesTable, KeepsTheStoredNumbersOfFormat1) {
  const std::map<uint32_t, std::string> released = {
      {0, "host.heap"},       {1, "host.mapped"},     {2, "host.shared"},
      {3, "host.tensors"},    {4, "host.pinned"},     {5, "host.resident"},
      {6, "cuda0.used"},      {7, "cuda0.allocated"}, {8, "cuda0.reserved"},
      {9, "cuda0.driver"},    {10, "cuda0.managed"},  {11, "cuda0.active"},
      {12, "cuda0.inactive"}, {13, "cuda0.process"},  {14, "cuda0.unattributed"},
      {15, "cuda0.free"},     {16, "cuda1.used"},     {10245, "cuda1023.free"}};
  for (const auto& [number, name] : released) {
    const Series series = SeriesStoredAs(number).value_or(kHostHeap);
    EXPECT_EQ(SeriesName(series), name);
    EXPECT_EQ(StoredNumberOf(series), number);
  }
}

TEST(SeriesTable, KnowsNoSeriesOfALaterVersion) {
  EXPECT_EQ(SeriesStoredAs(16383), std::nullopt);
  EXPECT_EQ(SeriesStoredAs(UINT32_MAX), std::nullopt);
}

TEST(WarningTable, AgreesWithTheManual) {
  std::map<std::string, std::string> documented;
  std::ifstream page(TRUEPEAK_SOURCE_DIR "/docs/warnings.md");
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with("| `")) continue;
    const std::vector<std::string> cells = absl::StrSplit(line, " | ");
    ASSERT_EQ(cells.size(), 4) << "a code, its effect, its meaning and a remedy: " << line;
    documented[cells[0].substr(2)] = cells[1];
  }

  std::map<std::string, std::string> known;
  for (const WarningRow& row : warning_table::kRows) {
    constexpr const char* kEffects[] = {"`incomplete`", "`approximate`", "`note`"};
    known["`" + std::string(row.code) + "`"] = kEffects[row.severity];
  }
  EXPECT_THAT(documented, testing::ContainerEq(known));
}

TEST(WarningTable, SaysWhatAWarningDoesToEachSeries) {
  EXPECT_EQ(AccuracyDespite("heap_hidden", kHostHeap, 5), std::nullopt);
  EXPECT_EQ(AccuracyDespite("heap_hidden", kHostMapped, 5), Accuracy::kApproximate);
  EXPECT_EQ(AccuracyDespite("heap_hidden", DeviceSeries(0, kUsed), 5), Accuracy::kExact);
  EXPECT_EQ(AccuracyDespite("cuda_pool_unseen", DeviceSeries(3, kReserved), 0), std::nullopt);
  EXPECT_EQ(AccuracyDespite("cuda_pool_unseen", DeviceSeries(3, kReserved), 5),
            Accuracy::kApproximate);
  EXPECT_EQ(AccuracyDespite("of_a_later_version", kHostHeap, 5), Accuracy::kExact);
}

}  // namespace
}  // namespace truepeak

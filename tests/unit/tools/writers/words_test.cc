// How sizes, foreign text and processes are spelled.

#include "tools/writers/words.h"

#include <gtest/gtest.h>

#include "tests/unit/support/trace_builder.h"

namespace truepeak {
namespace {

TEST(FormatSize, PicksTheLargestBinaryUnitThatFits) {
  EXPECT_EQ(FormatSize(0, kAutoUnit), "0 B");
  EXPECT_EQ(FormatSize(1023, kAutoUnit), "1023 B");
  EXPECT_EQ(FormatSize(1024, kAutoUnit), "1.0 KiB");
  EXPECT_EQ(FormatSize(-1536, kAutoUnit), "-1.5 KiB");
  EXPECT_EQ(FormatSize(411'041'792, kAutoUnit), "392.0 MiB");
  EXPECT_EQ(FormatSize(1'271'672'832, kAutoUnit), "1.18 GiB");
  EXPECT_EQ(FormatSize(int64_t{3} << 40, kAutoUnit), "3072.00 GiB");
}

TEST(FormatSize, RoundsUpIntoTheNextUnit) {
  EXPECT_EQ(FormatSize((1 << 20) - 52, kAutoUnit), "1023.9 KiB");
  EXPECT_EQ(FormatSize((1 << 20) - 51, kAutoUnit), "1.0 MiB");
  EXPECT_EQ(FormatSize((1 << 30) - 1, kAutoUnit), "1.00 GiB");
}

TEST(FormatSize, KeepsToAGivenUnit) {
  EXPECT_EQ(FormatSize(411'041'792, {"B", 1}), "411041792 B");
  EXPECT_EQ(FormatSize(411'041'792, {"GB", 1'000'000'000}), "0.41 GB");
}

TEST(Printable, KeepsTextAndReplacesControlsAndStrayBytes) {
  EXPECT_EQ(Printable("größe 学习"), "größe 学习");
  EXPECT_EQ(Printable("\x1b[2J\n\x7f\xc2\x9b \xff\xe5\xad"), "?[2J??? ???");
}

TEST(ProcessLabel, ShortensALongWordBetweenCharacters) {
  const auto label = [](const std::string& argv) {
    return ProcessLabel(AnalyzeProcess(TraceBuilder(7).Described("argv: " + argv)));
  };
  EXPECT_EQ(label("['/usr/bin/python', 'jobs/train.py']"), "python train.py (pid 7)");
  const std::string start(31, 'x');
  EXPECT_EQ(label("['" + start + "é', 'more']"), start + "... (pid 7)");
}

}  // namespace
}  // namespace truepeak
